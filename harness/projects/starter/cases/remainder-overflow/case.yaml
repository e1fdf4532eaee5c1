title: The lowest integer modulo -1 kills the interpreter
source: https://github.com/numpy/numpy/issues/7946
cause: The quotient does not fit into 64 bits, so the processor's division instruction traps.
needs: numpy
run: remainder.py
expect:
  - {when: numpy<1.23.3, outcome: fpe}
  - pass
variants:
  minus-one:
    args: "-1"
  minus-two:
    role: control
    description: With this divisor the quotient fits.
    args: "-2"
