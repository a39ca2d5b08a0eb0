// Bench only: records a stream to a file, with seeded back-pressure, and watches its handshake.
// A record is TDATA in little-endian words, then the flags of pyexport/core/link.py.
`timescale 1ns / 1ps
`default_nettype none

module mlp_bench_sink #(
    parameter integer DATA_W = 32,
    parameter         FILE   = "sink.bin"
) (
    input  wire              clk,
    input  wire              start,
    input  wire              paced,
    input  wire [31:0]       seed,
    output reg  [31:0]       received = 0,
    output reg               unstable = 1'b0,    // TVALID was X, or a stalled beat changed

    input  wire [DATA_W-1:0] tdata,
    input  wire              tvalid,
    output reg               tready = 1'b0,
    input  wire              tlast
);
    integer        file = 0, state, pause = 0;
    reg            stalled = 1'b0;
    reg [DATA_W:0] offered;

    mlp_bench_pacer u_pacer ();

    always @(posedge start) begin
        if (file != 0) $fclose(file);
        file     = $fopen(FILE, "wb");
        state    = seed;
        received = 0;
        pause    = 0;
        tready  <= 1'b1;
    end

    // A pause counts down only against a waiting beat, so that each one is a real stall.
    always begin
        wait (file != 0 && (stalled || tvalid !== 1'b0));
        @(posedge clk);
        if (stalled ? {tvalid, tlast, tdata} !== {1'b1, offered} : ^tvalid === 1'bx) unstable = 1'b1;
        stalled = tvalid === 1'b1 && !tready;
        if (stalled) begin
            offered = {tlast, tdata};
            pause   = pause - 1;
            if (pause == 0) tready <= 1'b1;
        end else if (tvalid === 1'b1) begin
            $fwrite(file, "%u%u", tdata, {30'd0, ^{tlast, tdata} === 1'bx, tlast});
            received = received + 1;
            if (paced) pause = u_pacer.pause($random(state));
            if (pause != 0) tready <= 1'b0;
        end
    end
endmodule

`default_nettype wire
