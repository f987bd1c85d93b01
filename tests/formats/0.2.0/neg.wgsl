@group(0) @binding(0) var<storage> x: array<DTYPE>;
@group(0) @binding(1) var<storage, read_write> y: array<DTYPE>;
@group(0) @binding(2) var<uniform> size: u32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if (id.x < size) { y[id.x] = -x[id.x]; }
}
