// Plays a layer's input list once for each tile of LANES neurons, as a weight row address and an operand.
// Issues an entry a cycle; latency 3 cycles. A tile's last entry waits until the tile before it has
// been drained, since finishing a tile overwrites the sums that the lanes hold.
`timescale 1ns / 1ps
`default_nettype none

module mlp_feeder #(
    parameter integer LANES      = 32,
    parameter integer ACT_W      = 8,
    parameter integer INDEX_W    = 10,
    parameter integer ROW_ADDR_W = 14
) (
    input  wire                  clk,
    input  wire                  rst_n,
    input  wire                  layer_start,
    input  wire [ROW_ADDR_W-1:0] row_base,
    input  wire [ROW_ADDR_W-1:0] rows_per_tile,
    input  wire [INDEX_W:0]      outputs,
    input  wire [ACT_W-1:0]      input_zero,
    input  wire                  input_signed,
    input  wire                  tile_drained,

    output wire                  read,
    output reg  [INDEX_W-1:0]    slot,
    input  wire [INDEX_W-1:0]    last_slot,
    input  wire [INDEX_W-1:0]    entry_index,
    input  wire [ACT_W-1:0]      entry_value,

    output reg                   out_valid,
    output reg                   out_last,      // of its tile
    output reg  [ROW_ADDR_W-1:0] row_addr,
    output reg  signed [ACT_W:0] operand        // the input less its zero point
);
    localparam integer TILED_W = $clog2(LANES + 1) > INDEX_W ? $clog2(LANES + 1) + 1 : INDEX_W + 1;

    // Issue: choose a slot.
    reg               feeding, holding;
    reg [INDEX_W-1:0] final_slot;
    reg [TILED_W-1:0] untiled;      // neurons, from this tile on

    wire tile_end  = slot == final_slot;
    wire read_last = read && tile_end;
    assign read = feeding && !(tile_end && holding);

    always @(posedge clk) begin
        if (tile_drained) holding <= 1'b0;
        if (read) begin
            slot <= slot + 1'b1;
            if (tile_end) begin
                slot    <= 0;
                holding <= 1'b1;
                untiled <= untiled - LANES[TILED_W-1:0];
                feeding <= untiled > LANES[TILED_W-1:0];
            end
        end
        if (layer_start) begin
            feeding            <= 1'b1;
            slot               <= 0;
            final_slot         <= last_slot;
            untiled            <= 0;
            untiled[INDEX_W:0] <= outputs;
        end
        if (!rst_n) begin
            feeding <= 1'b0;
            holding <= 1'b0;
        end
    end

    // Stage 1 is the list's own read. Stage 2 registers its entry, and stage 3 decodes that.
    reg                  valid_1, valid_2, last_1, last_2;
    reg [ROW_ADDR_W-1:0] index_2, tile_base;
    reg [ACT_W-1:0]      value_2;

    always @(posedge clk) begin
        {valid_1, valid_2, out_valid} <= {read, valid_1, valid_2};
        {last_1, last_2, out_last}    <= {read_last, last_1, last_2};

        if (valid_1) begin
            index_2 <= {{(ROW_ADDR_W - INDEX_W) {1'b0}}, entry_index};
            value_2 <= entry_value;
        end
        if (valid_2) begin
            row_addr <= tile_base + index_2;
            operand  <= {input_signed && value_2[ACT_W-1], value_2}
                      - {input_signed && input_zero[ACT_W-1], input_zero};
            if (last_2) tile_base <= tile_base + rows_per_tile;
        end
        if (layer_start) tile_base <= row_base;

        if (!rst_n) begin
            {valid_1, valid_2, out_valid} <= 3'b000;
            {last_1, last_2, out_last}    <= 3'b000;
        end
    end
endmodule

`default_nettype wire
