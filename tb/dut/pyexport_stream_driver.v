// Bench only: plays inputs.mem into a valid/ready port, and takes what comes from another.
// Between beats the data is noise, so a design that looks at it then goes wrong.
`timescale 1ns / 1ps
`default_nettype none

module pyexport_stream_driver #(
    parameter integer CAPACITY      = 1,    // samples in inputs.mem
    parameter integer INPUTS        = 1,
    parameter integer VALUE_W       = 8,
    parameter integer PER_BEAT      = 1,
    parameter integer OUTPUT_BEATS  = 1,
    parameter         ONE_AT_A_TIME = 0,    // for a design that can't refuse a beat
    parameter         STALLS        = 1     // 0 for a design that can't hold one
) (
    input  wire                        clk,
    input  wire                        running,
    input  wire                        paced,
    input  wire [31:0]                 seed,
    input  wire [31:0]                 samples,
    output reg  [31:0]                 started,
    output reg  [31:0]                 finished,
    output wire                        moved,
    output wire                        output_taken,
    output wire                        sample_end,

    output reg  [PER_BEAT*VALUE_W-1:0] input_data = 0,
    output reg                         input_valid = 1'b0,
    input  wire                        input_ready,
    output reg                         input_last = 1'b0,
    input  wire                        output_valid,
    output wire                        output_ready
);
    reg [VALUE_W-1:0] inputs[0:CAPACITY*INPUTS-1];
    initial $readmemh("pyexport/inputs.mem", inputs);

    wire [31:0] noise;
    wire        gap, stall;
    pyexport_noise u_gaps (.clk(clk), .running(running), .paced(paced), .seed(seed), .noise(noise), .pausing(gap));
    pyexport_noise u_stalls (.clk(clk), .running(running), .paced(paced), .seed(~seed), .noise(), .pausing(stall));

    integer                    next_input, output_beat, lane;
    reg [PER_BEAT*VALUE_W-1:0] beat;

    wire may_start = started < samples && (!ONE_AT_A_TIME || started == finished);
    wire offering  = !gap && (next_input != 0 || may_start);
    wire ending    = next_input + PER_BEAT >= INPUTS;

    assign output_ready = running && !(STALLS && stall);
    assign output_taken = output_valid && output_ready;
    assign sample_end   = output_taken && output_beat == OUTPUT_BEATS - 1;
    assign moved        = output_taken || (input_valid && input_ready);

    always @(posedge clk) begin
        if (!running) begin
            {started, finished, next_input, output_beat} <= 0;
        end else begin
            if (!input_valid || input_ready) begin
                for (lane = 0; lane < PER_BEAT; lane = lane + 1)
                    beat[lane*VALUE_W+:VALUE_W] = !offering ? noise : next_input + lane >= INPUTS ? 0
                        : inputs[(next_input == 0 ? started : started - 1) * INPUTS + next_input + lane];
                input_data  <= beat;
                input_valid <= offering;
                input_last  <= offering ? ending : noise[31];
                if (offering) next_input <= ending ? 0 : next_input + PER_BEAT;
                if (offering && next_input == 0) started <= started + 1;
            end
            if (output_taken) output_beat <= sample_end ? 0 : output_beat + 1;
            if (sample_end) finished <= finished + 1;
        end
    end
endmodule

`default_nettype wire
