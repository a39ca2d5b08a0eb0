// The yardstick for the core's cost in Icarus: a weight memory and LANES multiply-accumulators, and
// nothing else. Runs +cycles=N cycles on changing data.
`timescale 1ns / 1ps

module bare_mac_array;
    parameter integer LANES = 32;

    reg clk = 1'b0;
    always #5 clk = !clk;

    reg [LANES*8-1:0] weights[0:1023];
    reg [LANES*8-1:0] row = 0;
    reg [9:0]         address = 0;
    reg signed [8:0]  operand = 0;

    always @(posedge clk) begin
        row     <= weights[address];
        address <= address + 10'd1;
        operand <= operand + 9'd37;
    end

    genvar n;
    generate
        for (n = 0; n < LANES; n = n + 1) begin : g_lane
            reg signed [31:0] accumulator = 0;
            always @(posedge clk) accumulator <= accumulator + operand * $signed(row[n*8+:8]);
        end
    endgenerate

    integer cycles, i;
    initial begin
        for (i = 0; i < 1024 * LANES; i = i + 1) weights[i/LANES][i%LANES*8+:8] = $random;
        if (!$value$plusargs("cycles=%d", cycles)) cycles = 0;
        #(10 * cycles) $display("%0d", g_lane[0].accumulator);
        $finish;
    end
endmodule
