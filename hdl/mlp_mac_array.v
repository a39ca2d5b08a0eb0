// The weight memory and LANES multiply-accumulators. Each lane owns one neuron of the current tile.
// Takes an operand a cycle and never stalls. sums_ready pulses 6 cycles after a tile's last operand;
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
    parameter         PRELOAD      = ""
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
    // Stages 1 to 4 read a row, stage 5 multiplies and stage 6 accumulates.
    localparam integer OPERAND_W = ACT_W + 1;

    wire [LANES*WEIGHT_W-1:0] row;
    reg  [3*OPERAND_W-1:0]    operands;
    reg  signed [ACT_W:0]     operand_4;
    reg  [4:1]                valid;
    reg  [5:1]                last;
    reg                       active;       // stage 5 or 6 has work
    reg                       mid_tile;     // stage 6 adds a product
    reg                       tile_end;     // stage 6 adds the last one and starts again from zero

    mlp_weight_ram #(
        .DATA_W(LANES * WEIGHT_W), .DEPTH(WEIGHT_DEPTH), .ADDR_W(ROW_ADDR_W), .PRELOAD(PRELOAD)
    ) u_weights (
        .clk(clk), .write(write), .write_addr(write_addr), .write_data(write_data),
        .read(in_valid), .read_addr(row_addr), .read_data(row)
    );

    always @(posedge clk) begin
        valid                 <= {valid[3:1], in_valid};
        {sums_ready, last}    <= {last, in_last};
        {operand_4, operands} <= {operands, operand};
        active                <= |valid[4:3];
        mid_tile              <= valid[4] && !last[4];
        tile_end              <= last[4];

        // A tile's end that nobody reads clears the accumulators, so they need no reset of their own.
        if (!rst_n) begin
            valid                        <= 4'b0000;
            {sums_ready, last}           <= 6'b000000;
            {active, mid_tile, tile_end} <= 3'b101;
        end
    end

    // Plain registers, written as arrays: Icarus reads an array word faster than a signal, and would
    // rebuild one wide vector whenever any lane changed. Verilator is faster with the plain ones,
    // and warns where it can't split them, as under cocotb's --public-flat-rw.
    /* verilator lint_off SPLITVAR */
    (* mem2reg *) reg signed [ACC_W-1:0] products[0:LANES-1] /* verilator split_var */;
    (* mem2reg *) reg signed [ACC_W-1:0] accumulators[0:LANES-1] /* verilator split_var */;
    /* verilator lint_on SPLITVAR */
    (* mem2reg *) reg signed [ACC_W-1:0] sums[0:LANES-1];
    assign sum = sums[lane];

    genvar n;
    generate
        for (n = 0; n < LANES; n = n + 1) begin : g_lane
            always @(posedge clk) begin
                if (active) begin
                    products[n] <= operand_4 * $signed(row[n*WEIGHT_W+:WEIGHT_W]);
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
