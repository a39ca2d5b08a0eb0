// The weight memory and LANES multiply-accumulators. Each lane owns one neuron of the current tile.
// Takes an operand a cycle and never stalls. sums_ready pulses 4 cycles after a tile's last operand;
// the sums then hold until the next tile ends, so reading them out overlaps accumulating that one.
`timescale 1ns / 1ps
`default_nettype none

module mlp_mac_array #(
    parameter integer LANES        = 32,
    parameter integer WEIGHT_W     = 8,
    parameter integer ACT_W        = 8,
    parameter integer ACC_W        = 32,
    parameter integer WEIGHT_DEPTH = 13312,
    parameter integer ROW_ADDR_W   = 14,
    parameter integer LANE_W       = 5,
    parameter         INIT_FILE    = ""
) (
    input  wire                      clk,
    input  wire                      rst_n,
    input  wire                      write,
    input  wire [ROW_ADDR_W-1:0]     write_addr,
    input  wire [LANES*WEIGHT_W-1:0] write_data,

    input  wire                      in_valid,
    input  wire                      in_last,
    input  wire [ROW_ADDR_W-1:0]     row_addr,
    input  wire signed [ACT_W:0]     operand,

    output reg                       sums_ready,
    input  wire [LANE_W-1:0]         lane,
    output wire [ACC_W-1:0]          sum
);
    // Stage 1 reads a row and stage 2 registers it, as the memory is large and spread across the chip.
    // Stage 3 multiplies and stage 4 accumulates.
    wire [LANES*WEIGHT_W-1:0] row_1;
    reg  [LANES*WEIGHT_W-1:0] row_2;
    reg  signed [ACT_W:0]     operand_1, operand_2;
    reg                       valid_1, valid_2, last_1, last_2, last_3;
    reg                       active;       // stage 3 or 4 has work
    reg                       mid_tile;     // stage 4 adds a product
    reg                       tile_end;     // stage 4 adds the last one and starts again from zero

    mlp_ram #(
        .DATA_W(LANES * WEIGHT_W), .DEPTH(WEIGHT_DEPTH), .ADDR_W(ROW_ADDR_W), .INIT_FILE(INIT_FILE)
    ) u_weights (
        .clk(clk), .write(write), .write_addr(write_addr), .write_data(write_data),
        .read(in_valid), .read_addr(row_addr), .read_data(row_1)
    );

    always @(posedge clk) begin
        {valid_1, valid_2}                   <= {in_valid, valid_1};
        {last_1, last_2, last_3, sums_ready} <= {in_last, last_1, last_2, last_3};
        active   <= valid_1 || valid_2;
        mid_tile <= valid_2 && !last_2;
        tile_end <= last_2;

        operand_1 <= operand;
        operand_2 <= operand_1;
        row_2     <= row_1;

        // A tile's end that nobody reads clears the accumulators, so they need no reset of their own.
        if (!rst_n) begin
            {valid_1, valid_2}                   <= 2'b00;
            {last_1, last_2, last_3, sums_ready} <= 4'b0000;
            {active, mid_tile, tile_end}         <= 3'b101;
        end
    end

    // Plain registers, written as arrays: Icarus reads an array word faster than a signal, and would
    // rebuild one wide vector whenever any lane changed.
    (* mem2reg *) reg signed [ACC_W-1:0] products[0:LANES-1];
    (* mem2reg *) reg signed [ACC_W-1:0] accumulators[0:LANES-1];
    (* mem2reg *) reg signed [ACC_W-1:0] sums[0:LANES-1];
    assign sum = sums[lane];

    genvar n;
    generate
        for (n = 0; n < LANES; n = n + 1) begin : g_lane
            always @(posedge clk) begin
                if (active) begin
                    products[n] <= operand_2 * $signed(row_2[n*WEIGHT_W+:WEIGHT_W]);
                    if (mid_tile) begin
                        accumulators[n] <= accumulators[n] + products[n];
                    end else if (tile_end) begin
                        sums[n]         <= accumulators[n] + products[n];
                        accumulators[n] <= 0;
                    end
                end
            end
        end
    endgenerate
endmodule

`default_nettype wire
