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
    reg                       valid_1, valid_2, valid_3, last_1, last_2, last_3;
    reg                       clear;        // stage 4 leaves the accumulators at zero

    mlp_ram #(
        .DATA_W(LANES * WEIGHT_W), .DEPTH(WEIGHT_DEPTH), .ADDR_W(ROW_ADDR_W), .INIT_FILE(INIT_FILE)
    ) u_weights (
        .clk(clk), .write(write), .write_addr(write_addr), .write_data(write_data),
        .read(in_valid), .read_addr(row_addr), .read_data(row_1)
    );

    always @(posedge clk) begin
        {valid_1, valid_2, valid_3}          <= {in_valid, valid_1, valid_2};
        {last_1, last_2, last_3, sums_ready} <= {in_last, last_1, last_2, last_3};
        clear  <= last_2;

        operand_1 <= operand;
        if (valid_1) begin
            operand_2 <= operand_1;
            row_2     <= row_1;
        end

        if (!rst_n) begin
            {valid_1, valid_2, valid_3}          <= 3'b000;
            {last_1, last_2, last_3, sums_ready} <= 4'b0000;
            clear  <= 1'b1;
        end
    end

    // An array, not one wide vector: Icarus would rebuild a vector whenever any lane changed.
    wire [ACC_W-1:0] sums[0:LANES-1];
    assign sum = sums[lane];

    genvar n;
    generate
        for (n = 0; n < LANES; n = n + 1) begin : g_lane
            reg signed [ACC_W-1:0] product, accumulator, held;
            assign sums[n] = held;

            always @(posedge clk) begin
                if (valid_2) product <= operand_2 * $signed(row_2[n*WEIGHT_W+:WEIGHT_W]);
                if (clear) begin
                    held        <= accumulator + product;
                    accumulator <= 0;
                end else if (valid_3) begin
                    accumulator <= accumulator + product;
                end
            end
        end
    endgenerate
endmodule

`default_nettype wire
