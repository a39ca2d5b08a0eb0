// Bench only: gives a design one sample of inputs.mem at a time, pulses start, and waits for done to rise.
// The inputs are a flat vector, a RAM here that the design reads, or a RAM there that is written first.
`timescale 1ns / 1ps
`default_nettype none

module pyexport_start_driver #(
    parameter integer CAPACITY      = 1,    // samples in inputs.mem
    parameter integer INPUTS        = 1,
    parameter integer VALUE_W       = 8,
    parameter integer PER_BEAT      = 1,    // INPUTS for a flat vector
    parameter         FLAT          = 0,
    parameter         WRITES_INPUTS = 0,
    parameter integer READ_LATENCY  = 1,    // of the RAM here
    parameter integer OUTPUT_READS  = 0     // words to read from the design's RAM after done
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

    output reg                         start = 1'b0,
    input  wire                        done,
    output wire [PER_BEAT*VALUE_W-1:0] input_data,
    input  wire [31:0]                 read_address,
    output reg  [31:0]                 write_address,
    output wire                        input_write,
    output reg  [31:0]                 output_address
);
    localparam [2:0]   IDLE = 3'd0, WRITE = 3'd1, START = 3'd2, WAIT = 3'd3, READ = 3'd4;
    localparam integer WORDS       = (INPUTS + PER_BEAT - 1) / PER_BEAT;
    localparam integer READ_CYCLES = 4;     // for which an output's address is held

    reg [VALUE_W-1:0] inputs[0:CAPACITY*INPUTS-1];
    initial $readmemh("pyexport/inputs.mem", inputs);

    reg [2:0] state = IDLE;
    reg       was_done;
    integer   held;

    wire gap;
    pyexport_noise u_gaps (
        .clk(clk), .running(running), .paced(paced && state == IDLE), .seed(seed), .noise(), .pausing(gap)
    );

    // A word of the current sample. An address outside it reads as zero.
    function [PER_BEAT*VALUE_W-1:0] word_at(input [31:0] sample, input [31:0] address);
        integer lane;
        for (lane = 0; lane < PER_BEAT; lane = lane + 1)
            word_at[lane*VALUE_W+:VALUE_W] = sample >= CAPACITY || address >= WORDS
                || address * PER_BEAT + lane >= INPUTS ? 0 : inputs[sample * INPUTS + address * PER_BEAT + lane];
    endfunction

    wire [PER_BEAT*VALUE_W-1:0] word = word_at(started - 1, FLAT ? 0 : WRITES_INPUTS ? write_address : read_address);
    reg  [PER_BEAT*VALUE_W-1:0] word_1, word_2;
    assign input_data = FLAT || WRITES_INPUTS || READ_LATENCY == 0 ? word : READ_LATENCY == 1 ? word_1 : word_2;

    assign input_write  = state == WRITE;
    assign sample_end   = running && done && !was_done;
    assign output_taken = OUTPUT_READS == 0 ? sample_end : state == READ && held == READ_CYCLES - 1;
    assign moved        = input_write || start || output_taken;

    always @(posedge clk) begin
        if (!FLAT) {word_1, word_2} <= {word, word_1};
        // A design may raise done as it leaves reset, to say that it is idle.
        was_done <= done || !running || started == 0;
        start    <= 1'b0;
        case (state)
            IDLE: if (started < samples && !gap) begin
                started       <= started + 1;
                write_address <= 0;
                state         <= WRITES_INPUTS ? WRITE : START;
            end
            WRITE: begin
                write_address <= write_address + 1;
                if (write_address == WORDS - 1) state <= START;
            end
            START: begin
                start <= 1'b1;
                state <= WAIT;
            end
            WAIT: if (sample_end) begin
                held           <= 0;
                output_address <= 0;
                state          <= OUTPUT_READS == 0 ? IDLE : READ;
                if (OUTPUT_READS == 0) finished <= finished + 1;
            end
            default: begin
                held <= output_taken ? 0 : held + 1;
                if (output_taken && output_address == OUTPUT_READS - 1) begin
                    finished <= finished + 1;
                    state    <= IDLE;
                end else if (output_taken) begin
                    output_address <= output_address + 1;
                end
            end
        endcase

        if (!running) begin
            {started, finished, write_address, output_address, held} <= 0;
            state <= IDLE;
        end
    end
endmodule

`default_nettype wire
