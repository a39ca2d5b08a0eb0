// A two-layer int8 network on AXI4-Stream. Each layer has a multiplier for every neuron:
// it takes one input a beat, and then sends its outputs one a beat.

module stream_layer #(
    parameter N_IN = 4,
    parameter N_OUT = 4,
    parameter IN_ZERO = 0,
    parameter OUT_ZERO = 0,
    parameter RELU = 1,
    parameter NAME = "layer0"
) (
    input clk,
    input rst_n,
    input signed [7:0] in_data,
    input in_valid,
    output in_ready,
    output signed [7:0] out_data,
    output out_valid,
    input out_ready,
    output out_last
);
    reg signed [7:0] weights[0:N_IN*N_OUT-1];  // input by input
    reg signed [31:0] biases[0:N_OUT-1];
    reg [30:0] multipliers[0:N_OUT-1];
    reg [7:0] shifts[0:N_OUT-1];
    initial begin
        $readmemh({NAME, "_weights.mem"}, weights);
        $readmemh({NAME, "_biases.mem"}, biases);
        $readmemh({NAME, "_multipliers.mem"}, multipliers);
        $readmemh({NAME, "_shifts.mem"}, shifts);
    end

    reg sending;
    reg [15:0] i, n;
    assign in_ready = !sending;
    assign out_valid = sending;
    assign out_last = n == N_OUT - 1;

    wire signed [8:0] centred = in_data - IN_ZERO;
    wire [32*N_OUT-1:0] sums;

    genvar k;
    generate
        for (k = 0; k < N_OUT; k = k + 1) begin : neuron
            reg signed [31:0] acc;
            wire signed [7:0] weight = weights[i*N_OUT + k];
            wire signed [31:0] base = i == 0 ? 0 : acc;
            always @(posedge clk) begin
                if (!rst_n) acc <= 0;
                else if (in_valid && in_ready) acc <= base + centred * weight;
            end
            assign sums[32*k +: 32] = acc;
        end
    endgenerate

    wire signed [31:0] total = sums[32*n +: 32] + biases[n];
    wire signed [63:0] scaled = total * $signed({1'b0, multipliers[n]});
    wire signed [63:0] half = 64'd1 << (shifts[n] - 1);
    wire signed [63:0] rounded = (scaled + half) >>> shifts[n];
    wire signed [63:0] level = rounded + OUT_ZERO;
    localparam LOWEST = RELU ? OUT_ZERO : -128;
    assign out_data = level > 127 ? 127 : level < LOWEST ? LOWEST : level;

    always @(posedge clk) begin
        if (!rst_n) begin
            sending <= 0;
            i <= 0;
            n <= 0;
        end else if (in_valid && in_ready) begin
            i <= i == N_IN - 1 ? 0 : i + 1;
            sending <= i == N_IN - 1;
        end else if (out_valid && out_ready) begin
            n <= out_last ? 0 : n + 1;
            sending <= !out_last;
        end
    end
endmodule

module stream_mlp #(
    parameter INPUTS = 784,
    parameter HIDDEN = 16,
    parameter OUTPUTS = 10,
    parameter INPUT_ZERO = 0,
    parameter HIDDEN_ZERO = 0,
    parameter OUTPUT_ZERO = 0
) (
    input aclk,
    input aresetn,
    input [7:0] s_axis_tdata,
    input s_axis_tvalid,
    output s_axis_tready,
    output [7:0] m_axis_tdata,
    output m_axis_tvalid,
    input m_axis_tready,
    output m_axis_tlast
);
    wire [7:0] hidden;
    wire hidden_valid, hidden_ready;
    wire hidden_taken = hidden_valid && hidden_ready;

    stream_layer #(
        .N_IN(INPUTS), .N_OUT(HIDDEN), .IN_ZERO(INPUT_ZERO), .OUT_ZERO(HIDDEN_ZERO), .RELU(1), .NAME("layer0")
    ) first (
        .clk(aclk), .rst_n(aresetn), .in_data(s_axis_tdata), .in_valid(s_axis_tvalid), .in_ready(s_axis_tready),
        .out_data(hidden), .out_valid(hidden_valid), .out_ready(hidden_ready), .out_last()
    );
    stream_layer #(
        .N_IN(HIDDEN), .N_OUT(OUTPUTS), .IN_ZERO(HIDDEN_ZERO), .OUT_ZERO(OUTPUT_ZERO), .RELU(0), .NAME("layer1")
    ) second (
        .clk(aclk), .rst_n(aresetn), .in_data(hidden), .in_valid(hidden_valid), .in_ready(hidden_ready),
        .out_data(m_axis_tdata), .out_valid(m_axis_tvalid), .out_ready(m_axis_tready), .out_last(m_axis_tlast)
    );
endmodule
