// Self-checking bench for the preloaded core. Run it from this folder; README.md has the command.
// Each run selects a range of layers, plays its inputs and compares every result and trace beat.
`timescale 1ns / 1ps
`default_nettype none

module mlp_tb;
    `include "parameters.vh"
    `include "vectors/counts.vh"

    localparam [31:0] SKIP_ZEROS_AND_TRACE = 32'd3;

    // A run is three words: its layer range, and the counts of inputs and results at its end.
    // A beat is its TLAST above its TDATA.
    reg [31:0]    runs[0:3*RUNS-1];
    reg [ACT_W:0] inputs[0:INPUT_BEATS-1];
    reg [16:0]    results[0:RESULT_BEATS-1];
    reg [96:0]    trace[0:TRACE_BEATS-1];

    reg clk = 1'b0, rst_n = 1'b0;
    always #5 clk = !clk;

    reg  [7:0]  address = 8'd0;
    reg  [31:0] value = 32'd0;
    reg         writing = 1'b0;
    wire        responded;
    wire [1:0]  response;

    integer     sent = 0, allowed = 0, results_seen = 0, trace_seen = 0, idle = 0, run;
    wire        sample_valid = sent < allowed;
    wire        sample_ready, result_valid, trace_valid;
    wire [16:0] result;
    wire [96:0] traced;

    mlp_core #(
        .LANES(LANES), .WEIGHT_W(WEIGHT_W), .ACT_W(ACT_W), .ACC_W(ACC_W), .MAX_LAYERS(MAX_LAYERS),
        .MAX_WIDTH(MAX_WIDTH), .MAX_NEURONS(MAX_NEURONS), .WEIGHT_DEPTH(WEIGHT_DEPTH), .TABLES(TABLES),
        .PRELOAD("preload/"), .FEEDS(FEEDS), .OVERLAP(OVERLAP), .TENSOR_DEPTH(TENSOR_DEPTH)
    ) u_core (
        .clk(clk), .rst_n(rst_n),
        .s_axil_awaddr(address), .s_axil_awvalid(writing), .s_axil_awready(),
        .s_axil_wdata(value), .s_axil_wstrb(4'hF), .s_axil_wvalid(writing), .s_axil_wready(),
        .s_axil_bresp(response), .s_axil_bvalid(responded), .s_axil_bready(1'b1),
        .s_axil_araddr(8'd0), .s_axil_arvalid(1'b0), .s_axil_arready(),
        .s_axil_rdata(), .s_axil_rresp(), .s_axil_rvalid(), .s_axil_rready(1'b1),
        .s_axis_image_tdata(32'd0), .s_axis_image_tvalid(1'b0), .s_axis_image_tready(), .s_axis_image_tlast(1'b0),
        .s_axis_sample_tdata(inputs[sent][ACT_W-1:0]), .s_axis_sample_tlast(inputs[sent][ACT_W]),
        .s_axis_sample_tvalid(sample_valid), .s_axis_sample_tready(sample_ready),
        .m_axis_result_tdata(result[15:0]), .m_axis_result_tlast(result[16]),
        .m_axis_result_tvalid(result_valid), .m_axis_result_tready(1'b1),
        .m_axis_trace_tdata(traced[95:0]), .m_axis_trace_tlast(traced[96]),
        .m_axis_trace_tvalid(trace_valid), .m_axis_trace_tready(1'b1)
    );

    // The port is idle here, so it takes the address and the data in one cycle.
    task write_register(input [7:0] to, input [31:0] word);
        begin
            @(negedge clk) {address, value, writing} = {to, word, 1'b1};
            @(negedge clk) writing = 1'b0;
            wait (responded === 1'b1);
            if (response !== 2'd0) $fatal(1, "FAIL: the core refused a write to register %h", to);
        end
    endtask

    // "!=" gives X for an unknown bit on either side, which covers a beat too many and a short file.
    always @(posedge clk) if (rst_n) begin
        idle <= idle + 1;
        if (sample_valid && sample_ready) begin
            sent <= sent + 1;
            idle <= 0;
        end
        if (trace_valid !== 1'b0) begin
            if ((traced != trace[trace_seen]) !== 1'b0)
                $fatal(1, "FAIL: layer %0d, neuron %0d: accumulator %0d and activation %h, expected %0d and %h",
                       trace[trace_seen][95:80], trace[trace_seen][79:64], $signed(traced[47:0]), traced[63:48],
                       $signed(trace[trace_seen][47:0]), trace[trace_seen][63:48]);
            trace_seen <= trace_seen + 1;
            idle       <= 0;
        end
        if (result_valid !== 1'b0) begin
            if ((result != results[results_seen]) !== 1'b0)
                $fatal(1, "FAIL: result beat %0d is %h, expected %h", results_seen, result, results[results_seen]);
            results_seen <= results_seen + 1;
        end
        if (idle > PATIENCE) $fatal(1, "FAIL: the core hung after %0d result beats", results_seen);
    end

    initial begin
        $readmemh("vectors/runs.mem", runs);
        $readmemh("vectors/inputs.mem", inputs);
        $readmemh("vectors/results.mem", results);
        $readmemh("vectors/trace.mem", trace);
        repeat (2) @(negedge clk);
        rst_n = 1'b1;
        write_register(ADDR_CONTROL[7:0], SKIP_ZEROS_AND_TRACE);
        for (run = 0; run < RUNS; run = run + 1) begin
            write_register(ADDR_LAYER_RANGE[7:0], runs[3*run]);
            @(negedge clk) allowed = runs[3*run+1];
            wait (results_seen === runs[3*run+2]);
            repeat (50) @(negedge clk);
        end
        if (results_seen !== RESULT_BEATS || trace_seen !== TRACE_BEATS)
            $fatal(1, "FAIL: only %0d of %0d trace beats came", trace_seen, TRACE_BEATS);
        $display("PASS: %0d accumulators and activations are exact", 2 * trace_seen);
        $finish;
    end
endmodule

`default_nettype wire
