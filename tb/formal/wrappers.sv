// Each wrapper, with a core inside, keeps the rules of its ports, and acts on a write in the same cycle as the core.

module prove_axil_core (
    input wire        clk, rst_n, awvalid, wvalid, bready, arvalid, rready,
    input wire [7:0]  awaddr, araddr,
    input wire [31:0] wdata,
    input wire [3:0]  wstrb
);
    wire        awready, wready, bvalid, arready, rvalid, irq;
    wire [1:0]  bresp, rresp;
    wire [31:0] rdata;

    (* hierconn *) wire       \dut.core_arvalid , \dut.core_arready , \dut.core_rvalid , \dut.push ;
    (* hierconn *) wire       \dut.result_ready , \dut.trace_ready , \dut.u_read_share.for_cpu ;
    (* hierconn *) wire [7:0] \dut.read_addr , \dut.u_core.read_addr ;
    (* hierconn *) wire [2:0] \dut.room ;

    mlp_axil_core #(
        .QUEUE_DEPTH(4), .LANES(1), .WEIGHT_W(2), .ACC_W(11), .MAX_LAYERS(1), .MAX_WIDTH(2), .MAX_NEURONS(2),
        .WEIGHT_DEPTH(2), .TABLES(1)
    ) dut (
        clk, rst_n,
        awaddr, awvalid, awready, wdata, wstrb, wvalid, wready, bresp, bvalid, bready,
        araddr, arvalid, arready, rdata, rresp, rvalid, rready, irq
    );
    axil_slave_rules #(.READ_CYCLES(6)) u_registers (.*);

    wire for_cpu = !\dut.core_arvalid && \dut.u_read_share.for_cpu ;

    reg       started = 1'b0, took_a_beat;
    reg [7:0] accepted_araddr;
    always @(posedge clk) begin
        {started, took_a_beat} <= {1'b1, rst_n && (\dut.result_ready || \dut.trace_ready )};
        if (arvalid && arready) accepted_araddr <= araddr;
        if (started) begin
            // The core has one read open at a time. It is the CPU's own, unless that is for the wrapper.
            assert (2'd0 + \dut.core_arvalid + !\dut.core_arready + \dut.core_rvalid == 1);
            if (!arready) assert (\dut.read_addr == accepted_araddr);
            if (for_cpu) assert (!arready && !rvalid);
            if (for_cpu && accepted_araddr < 8'hC0) assert (\dut.u_core.read_addr == accepted_araddr);
            // A beat is taken only as a response is made, so a stall can't take two.
            if (took_a_beat) assert (rvalid && !\dut.result_ready && !\dut.trace_ready );
            // What prove_queue assumes.
            if (\dut.push ) assert (\dut.room != 0);
        end
    end
endmodule

module prove_dma_core (
    input wire        clk, rst_n, awvalid, wvalid, bready, arvalid, rready,
    input wire [7:0]  awaddr, araddr,
    input wire [31:0] wdata, image, sample,
    input wire [3:0]  wstrb, image_keep, sample_keep,
    input wire        image_valid, image_last, sample_valid, sample_last, result_ready, trace_ready
);
    wire        awready, wready, bvalid, arready, rvalid, image_ready, sample_ready, result_valid, trace_valid;
    wire [1:0]  bresp, rresp;
    wire [31:0] rdata;
    wire [36:0] result, trace;

    (* hierconn *) wire        \dut.work_rst_n , \dut.u_write_tap.write , \dut.u_write_tap.whole_word ;
    (* hierconn *) wire        \dut.u_core.work_rst_n , \dut.u_core.write , \dut.u_core.u_axil_port.whole_word ;
    (* hierconn *) wire [7:0]  \dut.u_write_tap.write_addr , \dut.u_core.write_addr ;
    (* hierconn *) wire [31:0] \dut.u_write_tap.write_data , \dut.u_core.write_data ;

    mlp_dma_core #(
        .LANES(1), .WEIGHT_W(2), .ACC_W(11), .MAX_LAYERS(1), .MAX_WIDTH(2), .MAX_NEURONS(2), .WEIGHT_DEPTH(2),
        .TABLES(1)
    ) dut (
        clk, rst_n,
        awaddr, awvalid, awready, wdata, wstrb, wvalid, wready, bresp, bvalid, bready,
        araddr, arvalid, arready, rdata, rresp, rvalid, rready,
        image, image_keep, image_valid, image_ready, image_last,
        sample, sample_keep, sample_valid, sample_ready, sample_last,
        result[31:0], result[35:32], result_valid, result_ready, result[36],
        trace[31:0], trace[35:32], trace_valid, trace_ready, trace[36]
    );
    axil_slave_rules u_registers (.*);
    channel_rules #(37, 1) u_result (clk, \dut.work_rst_n , result_valid, result_ready, result);
    channel_rules #(37, 1) u_trace (clk, \dut.work_rst_n , trace_valid, trace_ready, trace);

    // The tap, which both wrappers have, sees what the core sees.
    reg started = 1'b0;
    always @(posedge clk) begin
        started <= 1'b1;
        if (started) begin
            assert (\dut.work_rst_n == \dut.u_core.work_rst_n && \dut.u_write_tap.write == \dut.u_core.write );
            if (!awready) assert (\dut.u_write_tap.write_addr == \dut.u_core.write_addr );
            if (!wready) assert (\dut.u_write_tap.write_data == \dut.u_core.write_data );
            if (!wready) assert (\dut.u_write_tap.whole_word == \dut.u_core.u_axil_port.whole_word );
        end
    end
endmodule
