// A techmap rule for `read_lut`, which inverts bit 0 of a shifted constant. That bit becomes one
// wide look-up table, where ABC would build up to four levels of four-input ones.
(* techmap_celltype = "$sshr" *)
module bare_table (A, B, Y);
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  parameter _TECHMAP_CONSTMSK_A_ = 0, _TECHMAP_CONSTVAL_A_ = 0;
  input [A_WIDTH-1:0] A;
  input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;

  // Amaranth trims the constant's repeated top bits, and marks it as signed.
  localparam [A_WIDTH-1:0] VALUE = _TECHMAP_CONSTVAL_A_;
  localparam EXTENDED = {{(64 + Y_WIDTH) {A_SIGNED && VALUE[A_WIDTH-1]}}, VALUE};
  wire _TECHMAP_FAIL_ = B_WIDTH < 5 || B_WIDTH > 6 || ~&_TECHMAP_CONSTMSK_A_;

  wire inverse;
  wire [Y_WIDTH:0] shifted = EXTENDED >> B;
  \$lut #(.WIDTH(B_WIDTH), .LUT(~EXTENDED[(1<<B_WIDTH)-1:0])) lut (.A(B), .Y(inverse));
  assign Y = {shifted[Y_WIDTH:1], ~inverse};
endmodule
