// One dense layer in Q4.4, in a single cycle. It is meant to round to nearest, and doesn't.

module layer (
    input clk,
    input start,
    input [8*8-1:0] x,
    output reg [8*4-1:0] y,
    output reg done
);
    reg signed [7:0] weights[0:31];
    reg signed [7:0] biases[0:3];
    initial begin
        $readmemh("layer0_weights.mem", weights);
        $readmemh("layer0_biases.mem", biases);
    end

    integer i, n;
    reg signed [19:0] sum;

    always @(posedge clk) begin
        done <= start;
        for (n = 0; n < 4; n = n + 1) begin
            sum = biases[n] * 16;
            for (i = 0; i < 8; i = i + 1) sum = sum + weights[4*i + n] * $signed(x[8*i +: 8]);
            sum = sum >>> 4;
            y[8*n +: 8] <= sum > 127 ? 127 : sum < -128 ? -128 : sum[7:0];
        end
    end
endmodule
