// Bench only: how long a port pauses after a beat. Mostly not at all, often briefly, and now and then
// for long enough to back the whole core up.
`timescale 1ns / 1ps
`default_nettype none

module mlp_bench_pacer;
    function integer pause(input [31:0] random);
        if (random[31:24] == 0) pause = 64 + random[22:16];
        else if (random[25:24] == 1) pause = 1 + random[17:16];
        else pause = 0;
    endfunction
endmodule

`default_nettype wire
