// The formulas of the softmax over items, for every device.
#pragma once

#include "mlp/ops/kernels/hstu.h"

PORTABLE int padded_candidates(const ItemLoss *loss) {
    return features_stride(loss->candidates);
}

// A token's output times a row of `vectors`.
PORTABLE float item_product(const ItemLoss *loss, int token, const void *vectors, int row,
                            RowTeam team) {
    Float8 products = float8_zero();
    TEAM_COLUMNS(column, team, loss->grid.width) {
        products = add_products(products, cell_load(loss->grid, loss->outputs, token, column),
                                cell_load(loss->grid, vectors, row, column));
    }
    return team_total(team, products);
}

PORTABLE float target_logit(const ItemLoss *loss, int token, RowTeam team) {
    return loss->sharpness * item_product(loss, token, loss->targets, token, team);
}

// Stores a token's results, given the sum of exp(logit - largest) over the other items. Returns
// what turns a term of that sum into the derivative by its product.
PORTABLE float finish_item_loss(const ItemLoss *loss, int token, float target, float largest,
                                float others, RowTeam team) {
    float sum = others + exp_negative(target - largest);
    float factor = *loss->scale * loss->sharpness / sum;
    if (team.lane == 0) {
        loss->losses[token] = *loss->scale * (logf(sum) + (largest - target));
        loss->target_factors[token] = -factor * others;
    }
    return factor;
}

// Writes the zeros of a padding token, also in its row of a matrix. Returns whether it is one.
PORTABLE bool skip_padding(const ItemLoss *loss, int token, Grid grid, void *matrix, RowTeam team) {
    if (loss->rows[token] >= 0) {
        return false;
    }
    TEAM_COLUMNS(column, team, grid.width) {
        cell_store(grid, matrix, token, column, float8_zero());
    }
    if (team.lane == 0) {
        loss->losses[token] = loss->target_factors[token] = 0;
    }
    return true;
}

// Eight logits, with minus infinity for what is left out.
PORTABLE Float8 shared_logits(const SharedSoftmaxArgs *args, int token, int column) {
    const ItemLoss *loss = &args->loss;
    Float8 x = column_load(args->products + (int64_t)token * padded_candidates(loss), column);
    int32_t target = loss->target_keys[token];
    EACH_OF_8(i) {
        int candidate = MIN(column + i, loss->candidates - 1);
        bool counts = (column + i < loss->candidates) & (loss->candidate_keys[candidate] != target);
        x.v[i] = counts ? loss->sharpness * x.v[i] : -INFINITY;
    }
    return x;
}

PORTABLE float logit_term(float logit, float largest) {
    return logit > -INFINITY ? exp_negative(logit - largest) : 0;
}

PORTABLE Float8 shared_terms(const SharedSoftmaxArgs *args, int token, int column, float largest) {
    Float8 x = shared_logits(args, token, column);
    EACH_OF_8(i) {
        x.v[i] = logit_term(x.v[i], largest);
    }
    return x;
}

PORTABLE void shared_softmax_row(const SharedSoftmaxArgs *args, int token, RowTeam team) {
    const ItemLoss *loss = &args->loss;
    Grid wide = {loss->grid.rows, padded_candidates(loss), loss->grid.type};
    if (skip_padding(loss, token, wide, args->gradient, team)) {
        return;
    }
    float target = target_logit(loss, token, team), largest = target;
    Float8 most = shared_logits(args, token, 0), sum = float8_zero();
    TEAM_COLUMNS(column, team, wide.width) {
        Float8 x = shared_logits(args, token, column);
        EACH_OF_8(i) {
            most.v[i] = MAX(most.v[i], x.v[i]);
        }
    }
    for (int i = 0; i < 8; i++) {
        largest = MAX(largest, most.v[i]);
    }
    largest = team_max(team, largest);
    TEAM_COLUMNS(column, team, wide.width) {
        sum = float8_add_scaled(sum, 1, shared_terms(args, token, column, largest));
    }
    float factor = finish_item_loss(loss, token, target, largest, team_total(team, sum), team);
    TEAM_COLUMNS(column, team, wide.width) {
        cell_store(wide, args->gradient, token, column,
                   scaled(shared_terms(args, token, column, largest), factor));
    }
}

// A token's draw number `draw`.
PORTABLE int32_t drawn_candidate(const SampledSoftmaxArgs *args, int token, int draw) {
    uint64_t bits =
        hash_pair(step_seed(&args->places), token_place(&args->places, token) | (uint32_t)draw);
    return (int32_t)((bits >> 24) * (uint64_t)args->loss.candidates >> 40);
}

PORTABLE float drawn_logit(const SampledSoftmaxArgs *args, int token, int candidate, RowTeam team) {
    const ItemLoss *loss = &args->loss;
    float logit = loss->sharpness * item_product(loss, token, args->vectors, candidate, team);
    return loss->candidate_keys[candidate] == loss->target_keys[token] ? -INFINITY : logit;
}

// Stores the token's results, and replaces its draws' logits by the derivatives by their products.
PORTABLE void finish_draws(const SampledSoftmaxArgs *args, int token, float *logits, RowTeam team) {
    float target = target_logit(&args->loss, token, team), largest = target, sum = 0;
    for (int draw = team.lane; draw < args->draws; draw += team.size) {
        largest = MAX(largest, logits[draw]);
    }
    largest = team_max(team, largest);
    for (int draw = team.lane; draw < args->draws; draw += team.size) {
        logits[draw] = logit_term(logits[draw], largest);
    }
    for (int draw = team.lane; draw < args->draws; draw += team.size) {
        sum += logits[draw];
    }
    float factor = finish_item_loss(&args->loss, token, target, largest, team_sum(team, sum), team);
    for (int draw = team.lane; draw < args->draws; draw += team.size) {
        logits[draw] *= factor;
    }
}
