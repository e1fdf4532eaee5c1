set -e
# Cargo writes Cargo.lock beside the manifest, so it works on a copy.
cp -r /case/. .
cargo build --offline --quiet
cp target/debug/autograd_loop /build/
