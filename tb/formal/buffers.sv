// Every buffer gives back what it was given: all of it, once, and in order.

module prove_skid (
    input wire       clk, rst_n, in_valid, out_ready,
    input wire [7:0] in_data
);
    wire       in_ready, out_valid;
    wire [7:0] out_data;

    (* hierconn *) wire [7:0] \dut.spare ;

    mlp_skid #(.DATA_W(8)) dut (.*);
    channel_rules #(8, 1) u_out (clk, rst_n, out_valid, out_ready, out_data);

    // A plain queue of two, to compare with.
    reg       started = 1'b0;
    reg [1:0] count;
    reg [7:0] first, second;

    wire push = in_valid && in_ready, pop = out_valid && out_ready;

    always @(posedge clk) begin
        started <= 1'b1;
        count   <= rst_n ? count + push - pop : 2'd0;
        if (pop) first <= second;
        if (push && count == pop) first <= in_data;
        else if (push) second <= in_data;

        if (started) begin
            assert (count <= 2 && out_valid == (count != 0) && in_ready == (count != 2));
            if (count != 0) assert (out_data == first);
            if (count == 2) assert (\dut.spare == second);
            cover (count == 2 && pop);
            cover (push && pop);
        end
    end
endmodule

// Follows one slot of one bank, chosen by the solver. It holds the value that was pushed when that many had
// been kept, with its index, until the slot is written again.
module prove_sparse_list (
    input wire       clk, restart, skip_zeros, push, push_bank, push_last, read, read_bank,
    input wire [7:0] zero, push_value,
    input wire [1:0] read_slot
);
    wire       skipped;
    wire [1:0] push_index, last_slot, read_index;
    wire [7:0] read_value;

    (* anyconst *) wire       bank;
    (* anyconst *) wire [1:0] slot;
    (* hierconn *) wire [1:0] \dut.slot ;

    mlp_sparse_list #(.ACT_W(8), .INDEX_W(2)) dut (.*);

    reg       started = 1'b0, stored = 1'b0, was_read = 1'b0, was_kept = 1'b0;
    reg [1:0] index, kept;
    reg [9:0] entry, due;
    reg       kept_bank;
    reg [1:0] kept_slot;

    wire keep = push && (!skip_zeros || push_value != zero || (push_last && kept == 0));

    always @(posedge clk) begin
        started <= 1'b1;
        if (!started) assume (restart && !push);
        if (push) {index, kept} <= {index + 2'd1, kept + keep};
        if (restart || (push && push_last)) {index, kept} <= 0;
        if (keep && {push_bank, kept} == {bank, slot}) {stored, entry} <= {1'b1, index, push_value};
        {was_read, due}                  <= {stored && read && {read_bank, read_slot} == {bank, slot}, entry};
        {was_kept, kept_bank, kept_slot} <= {keep, push_bank, kept};

        // The slot is read at least every third cycle, which lets induction see inside the memory.
        if ($past(stored, 3) && started) assume (was_read || $past(was_read) || $past(was_read, 2));

        if (started) begin
            assert (push_index == index && \dut.slot == kept && skipped == (push && !keep));
            if (was_read) assert ({read_index, read_value} == due);
            if (was_kept && read_bank == kept_bank) assert (last_slot == kept_slot);
            cover (was_read && slot == 1 && read_index == 3);
        end
    end
endmodule

// The two banks are a queue of samples. Only a whole sample of the right length joins it, and a bank that
// is waiting or running is never written.
module prove_intake (
    input wire       clk, rst_n, in_valid, in_last, skip_zeros, entry_known, sample_used, read,
    input wire [7:0] in_value, entry_zero,
    input wire [1:0] read_slot
);
    wire       in_ready, occupied, skipped, sample_ready;
    wire [3:0] fault;
    wire [1:0] last_slot, read_index;
    wire [7:0] read_value;

    (* anyconst *) wire       model_valid;
    (* anyconst *) wire [1:0] entry_last_index;
    (* hierconn *) wire [1:0] \dut.full , \dut.index ;
    (* hierconn *) wire       \dut.fill_bank , \dut.run_bank , \dut.push , \dut.discarding ;

    mlp_intake #(.ACT_W(8), .INDEX_W(2)) dut (.*);

    reg       started = 1'b0, spoilt;
    reg [1:0] count, beats;

    wire taken = in_valid && in_ready;
    wire whole = taken && in_last && !spoilt && model_valid && beats == entry_last_index;

    always @(posedge clk) begin
        started <= 1'b1;
        if (!started) assume (!rst_n);
        assume (!sample_used || sample_ready);
        count <= count + whole - sample_used;
        if (taken)
            {spoilt, beats} <= in_last ? 3'd0 : spoilt || !model_valid || beats == entry_last_index ? 3'd4 : beats + 1;
        if (!rst_n) {count, beats, spoilt} <= 0;

        if (started) begin
            assert (count == 2'd0 + \dut.full [0] + \dut.full [1] && sample_ready == (count != 0));
            assert ((\dut.fill_bank != \dut.run_bank ) == (count == 1));
            assert (\dut.index == beats && \dut.discarding == spoilt && beats <= entry_last_index);
            if (spoilt || !model_valid) assert (beats == 0);
            if (\dut.push ) assert (!\dut.full [\dut.fill_bank ]);
            if (entry_known && count != 2) assert (in_ready);
            cover (count == 2 && in_valid && !in_ready);
            cover (spoilt && count == 1);
        end
    end
endmodule
