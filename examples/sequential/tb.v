// A bench of the designer's own: it plays inputs.mem and writes the outputs to outputs.txt.

module tb;
    parameter INPUTS = 16, HIDDEN = 12, OUTPUTS = 4, SAMPLES = 200;

    reg clk = 0, rst = 1, start = 0;
    reg [16*INPUTS-1:0] x;
    wire [16*OUTPUTS-1:0] y;
    wire done;
    always #5 clk = !clk;

    mlp #(INPUTS, HIDDEN, OUTPUTS) dut (clk, rst, start, x, y, done);

    reg [15:0] inputs[0:SAMPLES*INPUTS-1];
    integer file, s, i;
    initial begin
        $readmemh("inputs.mem", inputs);
        file = $fopen("outputs.txt");
        @(negedge clk) rst = 0;
        for (s = 0; s < SAMPLES; s = s + 1) begin
            for (i = 0; i < INPUTS; i = i + 1) x[16*i +: 16] = inputs[s*INPUTS + i];
            start = 1;
            @(negedge clk) start = 0;
            wait (done) @(negedge clk);
            for (i = 0; i < OUTPUTS; i = i + 1) $fdisplay(file, "%h", y[16*i +: 16]);
        end
        $finish;
    end
endmodule
