/* Kernels for sparse vectors and sets, and the keys of either kind of SRP. Row r runs from
 * offsets[r] to offsets[r + 1]. Every launch is rounded up to whole groups, hence the guards. */
#include "minhash.h"
#include "srp.h"

/* An item for each row and word of signs. */
__kernel void srp_sparse(__global uint *signs, __global const struct cistern_srp_term *terms,
                         __global const uint *offsets, uint n_rows, uint words, uint sampled)
{
    uint row = get_global_id(0) / words, first = get_global_id(0) % words * 32, bits = 0;
    float sums[32] = { 0 };

    if (row >= n_rows)
        return;
    for (uint t = offsets[row]; t < offsets[row + 1]; t++) {
        struct cistern_srp_term term = terms[t];

#pragma unroll
        for (uint i = 0; i < 32; i++)
            sums[i] += term.level * cistern_sparse_weight(term.salt, first + i, sampled);
    }
#pragma unroll
    for (uint i = 0; i < 32; i++)
        bits |= (uint)(sums[i] > 0) << i;
    signs[get_global_id(0)] = bits;
}

/* An item for each row and table. */
__kernel void srp_keys(__global uint *keys, __global const uint *signs, uint n_rows, uint words,
                       uint tables, uint hashes)
{
    uint row = get_global_id(0) / tables, table = get_global_id(0) % tables;

    if (row < n_rows)
        keys[get_global_id(0)] = cistern_srp_key(signs + (ulong)row * words, table, hashes);
}

static inline uint lender_for(uint borrower, __global const uint *lenders, uint n_lenders)
{
    uint least = UINT_MAX;

    for (uint i = 0; i < n_lenders; i++)
        least = min(least, cistern_lender_rank(lenders[i], borrower));
    return least & CISTERN_BIN_MASK;
}

static inline uint minhash_key(__global const uint *bins, uint table, uint tables, uint hashes)
{
    uint key = 0, digest = 0, hash = 0;

    for (uint field = 0; field < CISTERN_KEY_FIELDS; field++) {
        for (; hash < cistern_field_hashes(field, hashes); hash++)
            digest = cistern_digest_bin(digest, bins[hash * tables + table]);
        key |= digest & cistern_field_mask(field);
    }
    return key;
}

/* A group for each row, which has two words of `work` for each bin. `roles` holds the bins'
 * borrowers, then their lenders. The order in which lenders are listed changes nothing. */
__kernel void minhash(__global uint *keys, __global uint *work, __global const ulong *tokens,
                      __global const uint *offsets, __global const uint *roles, uint tables,
                      uint hashes, uint salt_low, uint salt_high)
{
    uint row = get_group_id(0), me = get_local_id(0), team = get_local_size(0), n = tables * hashes;
    __global uint *bins = work + (ulong)row * 2 * n, *lenders = bins + n;
    __local uint n_lenders;

    if (me == 0)
        n_lenders = 0;
    for (uint bin = me; bin < n; bin += team)
        bins[bin] = CISTERN_EMPTY_BIN;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    for (uint t = offsets[row] + me; t < offsets[row + 1]; t += team) {
        ulong hash = cistern_token_hash(tokens[t], upsample(salt_high, salt_low));
        uint bin = cistern_below(hash, n);

        if (atomic_min(&bins[bin], cistern_token_value(hash)) == CISTERN_EMPTY_BIN)
            lenders[atomic_inc(&n_lenders)] = roles[n + bin];
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    for (uint bin = me; bin < n; bin += team)
        if (bins[bin] == CISTERN_EMPTY_BIN)
            bins[bin] = bins[lender_for(roles[bin], lenders, n_lenders)];
    barrier(CLK_GLOBAL_MEM_FENCE);

    for (uint table = me; table < tables; table += team)
        keys[(ulong)row * tables + table] = minhash_key(bins, table, tables, hashes);
}
