// Behavioural models of the clock cells that Yosys ships as black boxes.
// Each PLL measures its input, and takes its rate from its parameters by the vendor's formula.

// Locks after 16 input periods. A bench sets `force_unlock` to make it lose its lock.
module any_pll #(parameter real RATIO = 1) (input reference, output reg clock = 0, output locked);
  reg force_unlock = 0;
  integer edges = 0;
  realtime last = 0, period = 0;
  always @(posedge reference) begin
    if (edges) period = $realtime - last;
    last = $realtime;
    edges = edges + 1;
  end
  initial begin
    wait (period > 0);
    forever #(period / RATIO / 2) clock = !clock;
  end
  assign locked = edges > 16 && !force_unlock;
endmodule

module EHXPLLL #(
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, CLKOP_DIV = 8, CLKOS_DIV = 8, FEEDBK_PATH = "",
    parameter CLKOP_ENABLE = "", CLKOS_ENABLE = "", CLKOP_CPHASE = 0, CLKOS_CPHASE = 0
) (input CLKI, CLKFB, RST, STDBY, output CLKOP, CLKOS, LOCK);
  any_pll #(1.0 * CLKFB_DIV * CLKOP_DIV / CLKI_DIV / CLKOS_DIV) model (CLKI & !RST & !STDBY, CLKOS, LOCK);
endmodule

module SB_PLL40_PAD #(
    parameter DIVR = 0, DIVF = 0, DIVQ = 0, FEEDBACK_PATH = "", FILTER_RANGE = 0
) (input PACKAGEPIN, RESETB, BYPASS, output PLLOUTGLOBAL, LOCK);
  any_pll #((DIVF + 1.0) / (DIVR + 1) / (1 << DIVQ)) model (PACKAGEPIN & RESETB & !BYPASS, PLLOUTGLOBAL, LOCK);
endmodule

module rPLL #(
    parameter IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 8, DEVICE = "", FCLKIN = ""
) (input CLKIN, CLKFB, RESET, RESET_P, output CLKOUT, LOCK);
  any_pll #((FBDIV_SEL + 1.0) / (IDIV_SEL + 1)) model (CLKIN & !RESET & !RESET_P, CLKOUT, LOCK);
endmodule

module PLLE2_BASE #(
    parameter DIVCLK_DIVIDE = 1, CLKFBOUT_MULT = 5, CLKOUT0_DIVIDE = 1, CLKIN1_PERIOD = 0
) (input CLKIN1, CLKFBIN, RST, PWRDWN, output CLKFBOUT, CLKOUT0, LOCKED);
  any_pll #(1.0 * CLKFBOUT_MULT / DIVCLK_DIVIDE / CLKOUT0_DIVIDE) model (CLKIN1 & !RST & !PWRDWN, CLKOUT0, LOCKED);
endmodule

// Double-rate outputs, without their latency, which a steady pattern does not show.
module ODDRX1F (input SCLK, RST, D0, D1, output Q);
  assign Q = SCLK ? D0 : D1;
endmodule

module ODDR #(parameter DDR_CLK_EDGE = "", SRTYPE = "", INIT = 0) (input C, CE, S, R, D1, D2, output Q);
  assign Q = C ? D1 : D2;
endmodule

// Yosys's model of this one drives its pad with z, which flattening takes for the pad's value.
module IB (input I, output O);
  assign O = I;
endmodule
