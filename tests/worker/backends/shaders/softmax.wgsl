// One workgroup for each row. DTYPE is f32 or f16, and the arithmetic is in f32.
struct Sizes { rows: u32, columns: u32 }

@group(0) @binding(0) var<storage> logits: array<DTYPE>;
@group(0) @binding(1) var<storage, read_write> result: array<DTYPE>;
@group(0) @binding(2) var<uniform> sizes: Sizes;

const LANES = 8u;
var<workgroup> peaks: array<f32, LANES>;
var<workgroup> sums: array<f32, LANES>;

// WGSL does not promise that `exp` keeps a NaN, and SwiftShader's does not.
fn exp_or_nan(x: f32) -> f32 {
    return select(exp(x), x, (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u);
}

@compute @workgroup_size(LANES)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let row = group.y * groups.x + group.x;
    if row >= sizes.rows {
        return;
    }
    let start = row * sizes.columns;
    let end = start + sizes.columns;

    var peak = f32(logits[start]);
    for (var i = start + lane; i < end; i += LANES) {
        peak = max(peak, f32(logits[i]));
    }
    peaks[lane] = peak;
    workgroupBarrier();
    for (var other = 0u; other < LANES; other++) {
        peak = max(peak, peaks[other]);
    }

    var sum = 0.0;
    for (var i = start + lane; i < end; i += LANES) {
        sum += exp_or_nan(f32(logits[i]) - peak);
    }
    sums[lane] = sum;
    workgroupBarrier();
    sum = 0.0;
    for (var other = 0u; other < LANES; other++) {
        sum += sums[other];
    }

    for (var i = start + lane; i < end; i += LANES) {
        result[i] = DTYPE(exp(f32(logits[i]) - peak) / sum);
    }
}
