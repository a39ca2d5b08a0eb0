// Walks a sample through its layers: fetches a descriptor, starts the layer, waits until it has drained.
// Takes 10 cycles between layers. The descriptor holds still for the whole of its layer.
`timescale 1ns / 1ps
`default_nettype none

module mlp_sequencer #(
    parameter integer ACT_W      = 8,
    parameter integer INDEX_W    = 10,
    parameter integer MAX_LAYERS = 16,
    parameter integer ADDR_W     = 7,
    parameter         INIT_FILE  = ""
) (
    input  wire               clk,
    input  wire               rst_n,        // also low while the model or the layer range changes
    input  wire               write,
    input  wire [ADDR_W-1:0]  write_addr,
    input  wire [31:0]        write_data,

    input  wire [6:0]         first_layer,
    input  wire [6:0]         last_layer,
    input  wire               trace,

    // The first layer's shape, which the intake needs while later layers run.
    output wire               entry_known,
    output reg  [INDEX_W-1:0] entry_last_index,
    output reg  [ACT_W-1:0]   entry_zero,
    input  wire               sample_ready,
    output wire               sample_used,

    output reg  [6:0]         layer,
    output reg  [191:0]       descriptor,
    output reg                is_first,
    output reg                is_last,
    output reg                tracing,
    output reg                layer_start,
    input  wire               layer_done,
    output reg                running       // a sample is between its first layer and its class
);
    localparam [1:0] SEEK = 2'd0, FETCH = 2'd1, START = 2'd2, RUN = 2'd3;

    reg [1:0]        state;
    reg [2:0]        arriving;      // the descriptor word that is leaving the memory
    reg [ADDR_W-1:0] address;
    reg              entry_fetched;

    // Six words a descriptor. Only the low bits can be set, as the loader has checked the count.
    /* verilator lint_off UNUSEDSIGNAL */
    wire [9:0]  base = {1'b0, layer, 2'b00} + {2'b00, layer, 1'b0};
    /* verilator lint_on UNUSEDSIGNAL */
    wire [31:0] word;

    wire fetching = state == FETCH;

    assign entry_known = entry_fetched && rst_n;
    assign sample_used = layer_done && is_first;

    always @(posedge clk) begin
        layer_start <= 1'b0;
        case (state)
            SEEK: begin
                address  <= base[ADDR_W-1:0];
                arriving <= 3'd7;
                is_first <= layer == first_layer;
                is_last  <= layer == last_layer;
                state    <= FETCH;
            end
            FETCH: begin
                address  <= address + 1'b1;
                arriving <= arriving + 3'd1;
                if (arriving == 3'd5) state <= START;
            end
            START: begin
                if (is_first) begin
                    entry_last_index <= descriptor[INDEX_W-1:0] - 1'b1;
                    entry_zero       <= descriptor[32+:ACT_W];
                    entry_fetched    <= 1'b1;
                    tracing          <= trace;
                end
                if (!is_first || sample_ready) begin
                    layer_start <= 1'b1;
                    running     <= 1'b1;
                    state       <= RUN;
                end
            end
            default: if (layer_done) begin
                layer   <= is_last ? first_layer : layer + 7'd1;
                running <= !is_last;
                state   <= SEEK;
            end
        endcase

        if (!rst_n) begin
            state         <= SEEK;
            layer         <= first_layer;
            layer_start   <= 1'b0;
            entry_fetched <= 1'b0;
            running       <= 1'b0;
        end
    end

    always @(posedge clk) begin
        if (fetching) begin
            case (arriving)
                3'd0: descriptor[31:0]    <= word;
                3'd1: descriptor[63:32]   <= word;
                3'd2: descriptor[95:64]   <= word;
                3'd3: descriptor[127:96]  <= word;
                3'd4: descriptor[159:128] <= word;
                3'd5: descriptor[191:160] <= word;
                default: ;
            endcase
        end
    end

    mlp_ram #(.DATA_W(32), .DEPTH(6 * MAX_LAYERS), .ADDR_W(ADDR_W), .INIT_FILE(INIT_FILE)) u_descriptors (
        .clk(clk), .write(write), .write_addr(write_addr), .write_data(write_data),
        .read(fetching && arriving != 3'd5), .read_addr(address), .read_data(word)
    );
endmodule

`default_nettype wire
