// Two banks, each holding one vector as a list of {index, value}, less the values worth skipping.
// A list is never empty: a vector of nothing but zero points keeps its last one.
// Takes a value a cycle. Read latency: 1 cycle; a bank is readable the cycle after its last value.
`timescale 1ns / 1ps
`default_nettype none

module mlp_sparse_list #(
    parameter integer ACT_W   = 8,
    parameter integer INDEX_W = 10
) (
    input  wire               clk,
    input  wire               restart,      // the next value is a vector's first
    input  wire               skip_zeros,
    input  wire [ACT_W-1:0]   zero,

    input  wire               push,
    input  wire               push_bank,
    input  wire [ACT_W-1:0]   push_value,
    input  wire               push_last,
    output reg  [INDEX_W-1:0] push_index,
    output wire               skipped,

    input  wire               read,
    input  wire               read_bank,
    input  wire [INDEX_W-1:0] read_slot,
    output wire [INDEX_W-1:0] last_slot,
    output wire [INDEX_W-1:0] read_index,
    output wire [ACT_W-1:0]   read_value
);
    reg [INDEX_W-1:0] slot, last_slot_0, last_slot_1;

    wire keep = !skip_zeros || push_value != zero || (push_last && slot == 0);
    wire done = restart || (push && push_last);

    assign skipped   = push && !keep;
    assign last_slot = read_bank ? last_slot_1 : last_slot_0;

    always @(posedge clk) begin
        if (push) begin
            push_index <= push_index + 1'b1;
            if (keep) begin
                slot <= slot + 1'b1;
                if (push_bank) last_slot_1 <= slot;
                else last_slot_0 <= slot;
            end
        end
        if (done) begin
            push_index <= 0;
            slot       <= 0;
        end
    end

    mlp_ram #(.DATA_W(INDEX_W + ACT_W), .DEPTH(2 << INDEX_W), .ADDR_W(INDEX_W + 1)) u_entries (
        .clk(clk),
        .write(push && keep), .write_addr({push_bank, slot}), .write_data({push_index, push_value}),
        .read(read), .read_addr({read_bank, read_slot}), .read_data({read_index, read_value})
    );
endmodule

`default_nettype wire
