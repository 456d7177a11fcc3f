/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses the planner's options, once for each object and kind of process. */
#include "state.h"

static struct lg_error *load_plan(struct lg_capture *capture, struct lg_plan_request request,
                                  struct lg_loaded_plan **loaded)
{
    EACH_FEATURE_WITH (feature, capture, prepare_plan)
        feature->ops->prepare_plan(feature->state, &request);
    LG_TRY(lg_registry_load_plan(capture->context.registry, &request, loaded));
    EACH_FEATURE_WITH (feature, capture, on_plan_loaded)
        feature->ops->on_plan_loaded(feature->state, *loaded);
    return nullptr;
}

struct lg_error *get_selection_plan(struct lg_capture *capture, struct lg_code_object *object,
                                    bool as_main_executable, bool avoid_calls,
                                    struct lg_loaded_plan **loaded)
{
    LG_FOR_EACH (known, lg_registry_get_plans(capture->context.registry)) {
        *loaded = *known;
        if ((*known)->object == object && (*known)->kind == LG_PLAN_SELECTION &&
            (*known)->as_main_executable == as_main_executable &&
            (*known)->options.avoid_calls == avoid_calls)
            return nullptr;
    }
    struct lg_plan_request request = {
        .kind = LG_PLAN_SELECTION,
        .object = object,
        .as_main_executable = as_main_executable,
        .elf_functions = lg_registry_select(capture->context.registry, object, as_main_executable),
        .options = {.placement = capture->context.engine->ops->placement,
                    .emulated_ns = (uint32_t)capture->costs.emulated_ns,
                    .stepped_ns = (uint32_t)capture->costs.stepped_ns,
                    .avoid_calls = avoid_calls,
                    .may_mute = capture->budget},
        .initial_state = is_warming_up(capture->budget) ? LG_STATE_WAITING : LG_STATE_PROBED,
    };
    return load_plan(capture, request, loaded);
}

struct lg_error *load_addition_plan(struct lg_capture *capture,
                                    const struct lg_loaded_plan *sibling,
                                    const lg_u32_vector *elf_functions,
                                    struct lg_loaded_plan **loaded)
{
    struct lg_plan_request request = {
        .kind = LG_PLAN_ADDITION,
        .object = sibling->object,
        .elf_functions = elf_functions,
        .options = sibling->options,
        .initial_state = LG_STATE_PINNED,
    };
    request.options.is_supplementary = true;
    return load_plan(capture, request, loaded);
}
