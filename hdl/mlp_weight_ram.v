// The weight memory, as up to eight banks. It fills most of a chip, so each bank has registers of its
// own on both sides, and no signal has to cross the chip and a block RAM in one cycle.
// Latency: 4 cycles from read to read_data. Never read and write in the same cycle.
`timescale 1ns / 1ps
`default_nettype none

module mlp_weight_ram #(
    parameter integer DATA_W  = 256,
    parameter integer DEPTH   = 13312,
    parameter integer ADDR_W  = 14,
    parameter         PRELOAD = ""
) (
    input  wire              clk,
    input  wire              write,
    input  wire [ADDR_W-1:0] write_addr,
    input  wire [DATA_W-1:0] write_data,
    input  wire              read,
    input  wire [ADDR_W-1:0] read_addr,
    output reg  [DATA_W-1:0] read_data
);
    // Below 2,048 rows, a bank would waste block RAM. pyexport/core/preload.py cuts its files the same way.
    localparam integer OFFSET_W   = ADDR_W > 14 ? ADDR_W - 3 : ADDR_W > 11 ? 11 : ADDR_W;
    localparam integer BANK_DEPTH = 1 << OFFSET_W;
    localparam integer BANKS      = (DEPTH + BANK_DEPTH - 1) / BANK_DEPTH;
    localparam integer BANK_W     = BANKS > 1 ? ADDR_W - OFFSET_W : 1;

    wire [ADDR_W-1:0] address = write ? write_addr : read_addr;
    wire [BANK_W-1:0] bank    = address[ADDR_W-1-:BANK_W] & {BANK_W{BANKS > 1}};
    wire [BANKS-1:0]  chosen  = {{(BANKS - 1) {1'b0}}, read || write} << bank;

    reg                writing;
    initial            writing = 1'b0;      // or a preloaded word could be written at the first clock
    reg [DATA_W-1:0]   data_1;
    reg [BANKS-1:0]    chosen_1, chosen_2;
    reg [3*BANK_W-1:0] banks;

    (* mem2reg *) reg [DATA_W-1:0] held[0:BANKS-1];

    always @(posedge clk) begin
        writing  <= write;
        chosen_1 <= chosen;
        chosen_2 <= chosen_1;
        banks    <= {banks[2*BANK_W-1:0], bank};
        if (write) data_1 <= write_data;
        read_data <= held[banks[2*BANK_W+:BANK_W]];
    end

    genvar b;
    generate
        for (b = 0; b < BANKS; b = b + 1) begin : g_bank
            localparam integer ROWS  = b < BANKS - 1 ? BANK_DEPTH : DEPTH - b * BANK_DEPTH;
            localparam integer ROW_W = ROWS > 1 ? $clog2(ROWS) : 1;
            localparam [7:0]   DIGIT = "0" + b;

            (* no_rw_check *)
            reg [DATA_W-1:0] words[0:ROWS-1];
            reg [DATA_W-1:0] word;
            reg [ROW_W-1:0]  row;

            // Synthesis drops this test, and it spares a simulator the other three.
            wire awake = chosen[b] || chosen_1[b] || chosen_2[b];

            always @(posedge clk) begin
                if (awake) begin
                    if (chosen[b]) row <= address[ROW_W-1:0];
                    if (chosen_1[b]) begin
                        if (writing) words[row] <= data_1;
                        else word <= words[row];
                    end
                    if (chosen_2[b]) held[b] <= word;
                end
            end

            if (PRELOAD != "") begin : g_preload
                initial begin
                    $readmemh({PRELOAD, "weights", DIGIT, ".mem"}, words, 0, ROWS - 1);
`ifdef __ICARUS__
                    // Icarus carries on after a missing or short file.
                    if (^words[ROWS-1] === 1'bx) $fatal(1, "%0sweights%0d.mem is missing or too short", PRELOAD, b);
`endif
                end
            end
        end
    endgenerate
endmodule

`default_nettype wire
