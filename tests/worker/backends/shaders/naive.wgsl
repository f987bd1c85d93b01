// A softmax with two faults: it subtracts no maximum, and all its rows lie along one dimension.
@group(0) @binding(0) var<storage> logits: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<uniform> columns: u32;

var<workgroup> sums: array<f32, 16>;

@compute @workgroup_size(16)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = row.x * columns;
    sums[lane] = 0.0;
    for (var i = lane; i < columns; i += 16u) {
        sums[lane] += exp(logits[start + i]);
    }
    workgroupBarrier();
    var sum = 0.0;
    for (var other = 0u; other < 16u; other++) {
        sum += sums[other];
    }
    for (var i = lane; i < columns; i += 16u) {
        result[start + i] = exp(logits[start + i]) / sum;
    }
}
