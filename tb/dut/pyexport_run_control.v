// Bench only: reads the run's settings, resets the design, watches for a hang and ends the run.
// The record, pyexport/record.txt, has a line for each probe's beat and ends with "end" or "fault".
`timescale 1ns / 1ps
`default_nettype none

module pyexport_run_control (
    input  wire        clk,
    output reg         resetting = 1'b1,
    output reg         running = 1'b0,
    output reg         paced,
    output reg  [31:0] seed,
    output reg  [31:0] samples,
    output reg  [31:0] record,      // the open file
    input  wire [31:0] started,
    input  wire [31:0] finished,
    input  wire        moved
);
    localparam integer RESET_CYCLES = 8, QUIET_CYCLES = 100;

    integer patience, waves_sample, cycles = 0, idle = 0, quiet = 0, busy = 0;
    reg     dumping = 1'b0;

    initial begin
        if (!$value$plusargs("paced=%d", paced)) $finish;
        if (!$value$plusargs("seed=%d", seed)) $finish;
        if (!$value$plusargs("samples=%d", samples)) $finish;
        if (!$value$plusargs("patience=%d", patience)) $finish;
        if (!$value$plusargs("waves=%d", waves_sample)) $finish;
        record = $fopen("pyexport/record.txt", "w");
    end

    always @(posedge clk) begin
        if (!running) cycles <= cycles + 1;
        if (cycles == RESET_CYCLES) resetting <= 1'b0;
        if (cycles == RESET_CYCLES + 2) running <= 1'b1;

        if (!dumping && (waves_sample == 0 || (running && waves_sample > 0 && started > waves_sample))) begin
            dumping <= 1'b1;
            $dumpfile("pyexport/waves.vcd");
            $dumpvars(0, pyexport_bench.dut);
        end
        if (running) begin
            idle <= moved === 1'b1 ? 0 : idle + 1;
            if (finished < samples) busy <= busy + 1;
            else quiet <= quiet + 1;

            if (quiet == QUIET_CYCLES || (dumping && finished > waves_sample)) begin
                $fdisplay(record, "end %0d", busy);
                $fflush(record);
                $finish;
            end else if (idle == patience && finished < samples) begin
                $fdisplay(record, "fault %0d the design hung: nothing moved for %0d cycles", finished, patience);
                $fflush(record);
                $finish;
            end
        end
    end
endmodule

`default_nettype wire
