// First in, first out. It holds 2**ADDR_W words, and one more at its output.
// Latency: 2 cycles. Push only while room is above zero.
`timescale 1ns / 1ps
`default_nettype none

module mlp_queue #(
    parameter integer DATA_W = 8,
    parameter integer ADDR_W = 4
) (
    input  wire              clk,
    input  wire              rst_n,
    input  wire              push,
    input  wire [DATA_W-1:0] push_data,
    output reg  [ADDR_W:0]   room,
    output reg               out_valid,
    input  wire              out_ready,
    output wire [DATA_W-1:0] out_data
);
    localparam [ADDR_W:0] DEPTH = 1 << ADDR_W;

    reg [ADDR_W-1:0] write_addr, read_addr;

    wire fetch = room != DEPTH && (!out_valid || out_ready);

    always @(posedge clk) begin
        if (out_ready) out_valid <= 1'b0;
        if (fetch) begin
            out_valid <= 1'b1;
            read_addr <= read_addr + 1'b1;
        end
        if (push) write_addr <= write_addr + 1'b1;
        if (push != fetch) room <= push ? room - 1'b1 : room + 1'b1;

        if (!rst_n) begin
            write_addr <= 0;
            read_addr  <= 0;
            room       <= DEPTH;
            out_valid  <= 1'b0;
        end
    end

    mlp_ram #(.DATA_W(DATA_W), .DEPTH(1 << ADDR_W), .ADDR_W(ADDR_W)) u_words (
        .clk(clk), .write(push), .write_addr(write_addr), .write_data(push_data),
        .read(fetch), .read_addr(read_addr), .read_data(out_data)
    );
endmodule

`default_nettype wire
