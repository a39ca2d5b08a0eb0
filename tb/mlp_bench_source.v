// Bench only: plays a file of big-endian 32-bit words into a stream, with seeded gaps.
// Data is X between beats, so a core that looks at it then shows X at its outputs.
`timescale 1ns / 1ps
`default_nettype none

module mlp_bench_source #(
    parameter integer DATA_W = 8,
    parameter         FILE   = "source.bin"
) (
    input  wire              clk,
    input  wire              start,
    input  wire [31:0]       beats,
    input  wire [31:0]       frame_beats,
    input  wire              paced,
    input  wire [31:0]       seed,
    output reg  [31:0]       sent = 0,

    output reg  [DATA_W-1:0] tdata,
    output reg               tvalid = 1'b0,
    input  wire              tready,
    output reg               tlast
);
    integer    file = 0, state, gap, status;
    reg [31:0] word;
    reg        playing = 1'b0;

    mlp_bench_pacer u_pacer ();

    always @(posedge start) begin
        if (file != 0) $fclose(file);
        file    = $fopen(FILE, "rb");
        state   = seed;
        gap     = 16;   // lets a new layer range settle, so that cycle counts don't depend on the host
        sent    = 0;
        playing = 1'b1;
    end

    // Sleeps through stalls rather than waking on every clock: most cycles are stalls.
    always begin
        wait (playing && (!tvalid || tready));
        @(posedge clk);
        if (!tvalid || tready) begin
            if (tvalid) sent = sent + 1;
            if (sent == beats || gap != 0) begin
                tvalid <= 1'b0;
                tdata  <= {DATA_W{1'bx}};
                tlast  <= 1'bx;
                gap     = gap - 1;
                playing = sent != beats;
            end else begin
                status = $fread(word, file);
                tvalid <= 1'b1;
                tdata  <= word[DATA_W-1:0];
                tlast  <= (sent + 1) % frame_beats == 0;
                if (paced) gap = u_pacer.pause($random(state));
            end
        end
    end
endmodule

`default_nettype wire
