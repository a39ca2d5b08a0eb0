// Clocks the generated bench in Verilator, which can't do that from Verilog without --timing.

#include "Vpyexport_bench.h"
#include "verilated.h"

int main(int argc, char** argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    context.traceEverOn(VM_TRACE);
    Vpyexport_bench bench(&context);
    for (bench.clk = 0; !context.gotFinish(); bench.clk = !bench.clk) {
        bench.eval();
        context.timeInc(5000);
    }
    bench.final();
}
