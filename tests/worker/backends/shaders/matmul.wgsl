// Each workgroup computes one tile of the product, from tiles of both operands in workgroup memory.
struct Sizes { rows: u32, terms: u32, columns: u32 }

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> product: array<f32>;
@group(0) @binding(3) var<uniform> sizes: Sizes;

const TILE = 8u;
var<workgroup> left: array<array<f32, TILE>, TILE>;
var<workgroup> right: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_id) at: vec3u,
) {
    let row = (group.z * groups.y + group.y) * TILE + at.y;
    let column = group.x * TILE + at.x;
    var sum = 0.0;
    for (var first = 0u; first < sizes.terms; first += TILE) {
        let in_a = row < sizes.rows && first + at.x < sizes.terms;
        let in_b = column < sizes.columns && first + at.y < sizes.terms;
        left[at.y][at.x] = select(0.0, a[row * sizes.terms + first + at.x], in_a);
        right[at.y][at.x] = select(0.0, b[(first + at.y) * sizes.columns + column], in_b);
        workgroupBarrier();
        // This is no loop, since Mesa's software drivers allow an invocation only 65,535 turns.
        sum += dot_of(at, 0u) + dot_of(at, 4u);
        workgroupBarrier();
    }
    if row < sizes.rows && column < sizes.columns {
        product[row * sizes.columns + column] = sum;
    }
}

fn dot_of(at: vec3u, k: u32) -> f32 {
    return term(at, k) + term(at, k + 1u) + term(at, k + 2u) + term(at, k + 3u);
}

fn term(at: vec3u, k: u32) -> f32 {
    return left[at.y][k] * right[k][at.x];
}
