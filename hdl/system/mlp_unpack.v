// Cuts a stream of words into items, lowest first. An item is left out unless TKEEP is set for all its bytes.
// Gives an item a cycle, and takes one cycle more for each packet. WORD_W is a multiple of ITEM_W, and that of 8.
`timescale 1ns / 1ps
`default_nettype none

module mlp_unpack #(
    parameter integer WORD_W = 32,
    parameter integer ITEM_W = 8
) (
    input  wire                clk,
    input  wire                rst_n,
    input  wire                in_valid,
    output wire                in_ready,
    input  wire [WORD_W-1:0]   in_data,
    input  wire [WORD_W/8-1:0] in_keep,
    input  wire                in_last,
    output wire                out_valid,
    input  wire                out_ready,
    output reg  [ITEM_W-1:0]   out_data,
    output wire                out_last
);
    localparam integer ITEMS = WORD_W / ITEM_W, ITEM_BYTES = ITEM_W / 8;

    wire [ITEMS-1:0] in_kept;
    genvar item;
    generate
        for (item = 0; item < ITEMS; item = item + 1) begin : g_kept
            assign in_kept[item] = &in_keep[item*ITEM_BYTES+:ITEM_BYTES];
        end
    endgenerate

    // What is left of the current word.
    reg [WORD_W-1:0] word;
    reg [ITEMS-1:0]  kept;
    reg              word_last;

    // TLAST may come on a word with no items. So an item waits in out_data until the next one, or the end, is seen.
    reg  holding;
    wire at_end  = word_last && kept == 0;
    wire advance = !out_valid || out_ready;

    assign out_valid = holding && (kept[0] || at_end);
    assign out_last  = at_end;
    assign in_ready  = advance && (word_last ? at_end : kept >> 1 == 0);

    always @(posedge clk) begin
        if (advance) begin
            word <= word >> ITEM_W;
            kept <= kept >> 1;
            if (kept[0]) {holding, out_data} <= {1'b1, word[ITEM_W-1:0]};
            if (at_end) {holding, word_last} <= 2'b00;
        end
        if (in_valid && in_ready) {word, kept, word_last} <= {in_data, in_kept, in_last};

        if (!rst_n) begin
            kept      <= 0;
            word_last <= 1'b0;
            holding   <= 1'b0;
        end
    end
endmodule

`default_nettype wire
