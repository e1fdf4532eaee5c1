title: grad() in a loop crashes the Rust crate autograd
featured: true
source: https://github.com/raskr/rust-autograd/issues/32
cause: >-
  The gradient code keeps references into the graph's Vec of nodes. They dangle when the Vec grows and moves.
fix: https://github.com/raskr/rust-autograd/issues/32
notes: The report used Rust 1.47; these environments have 1.48.
packages: autograd
needs: [rust, autograd]
build: sh {case}/build.sh
run: "{build}/autograd_loop"
expect:
  - {when: autograd==1.0.2, outcome: segfault, frame: symbolic_gradients}
  - {when: autograd>=1.0.3, outcome: pass}
variants:
  loop:
    description: One graph grows through 1,000 calls of grad().
    args: 1 1000
  single-call:
    role: control
    description: One call, so the graph never has to grow.
    args: 1 1
  fresh-graph:
    role: workaround
    description: Make a new graph for each call of grad().
    args: 1000 1
