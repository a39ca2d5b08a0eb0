// A two-layer network in Q8.8 with one multiplier for each layer.
// Put the inputs on x, pulse start, and read y when done pulses.

module dense #(
    parameter N_IN = 4,
    parameter N_OUT = 4,
    parameter RELU = 1,
    parameter WEIGHTS = "",
    parameter BIASES = ""
) (
    input clk,
    input rst,
    input start,
    input [16*N_IN-1:0] x,
    output reg [16*N_OUT-1:0] y,
    output reg done
);
    reg signed [15:0] weights[0:N_IN*N_OUT-1];  // neuron by neuron
    reg signed [15:0] biases[0:N_OUT-1];
    initial begin
        $readmemh(WEIGHTS, weights);
        $readmemh(BIASES, biases);
    end

    localparam IDLE = 0, MAC = 1, STORE = 2;
    reg [1:0] state;
    reg [15:0] i, n;
    reg signed [39:0] acc;

    wire signed [15:0] weight = weights[n*N_IN + i];
    wire signed [15:0] value = x[16*i +: 16];
    wire signed [31:0] product = weight * value;

    // Products are Q16.16, so the bias moves up 8 bits and the result comes down 8.
    wire signed [15:0] bias = biases[n];
    wire signed [39:0] total = acc + (bias <<< 8);
    wire signed [39:0] rounded = (total + 128) >>> 8;
    wire signed [15:0] limited = rounded > 32767 ? 32767 : rounded < -32768 ? -32768 : rounded;
    wire signed [15:0] result = RELU && limited < 0 ? 0 : limited;

    always @(posedge clk) begin
        done <= 0;
        if (rst) begin
            state <= IDLE;
            acc <= 0;
        end else begin
            case (state)
                IDLE: if (start) begin
                    i <= 0;
                    n <= 0;
                    state <= MAC;
                end
                MAC: begin
                    acc <= acc + product;
                    i <= i + 1;
                    if (i == N_IN - 1) state <= STORE;
                end
                STORE: begin
                    y[16*n +: 16] <= result;
                    acc <= 0;  // ready for the next neuron
                    i <= 0;
                    n <= n + 1;
                    done <= n == N_OUT - 1;
                    state <= n == N_OUT - 1 ? IDLE : MAC;
                end
            endcase
        end
    end
endmodule

module mlp #(
    parameter INPUTS = 784,
    parameter HIDDEN = 16,
    parameter OUTPUTS = 10
) (
    input clk,
    input rst,
    input start,
    input [16*INPUTS-1:0] x,
    output [16*OUTPUTS-1:0] y,
    output done
);
    wire [16*HIDDEN-1:0] hidden;
    wire hidden_done;

    dense #(.N_IN(INPUTS), .N_OUT(HIDDEN), .RELU(1), .WEIGHTS("layer0_weights.mem"), .BIASES("layer0_biases.mem"))
        layer1 (.clk(clk), .rst(rst), .start(start), .x(x), .y(hidden), .done(hidden_done));
    dense #(.N_IN(HIDDEN), .N_OUT(OUTPUTS), .RELU(0), .WEIGHTS("layer1_weights.mem"), .BIASES("layer1_biases.mem"))
        layer2 (.clk(clk), .rst(rst), .start(hidden_done), .x(hidden), .y(y), .done(done));
endmodule
