/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates the enabled features, and the engine that they configure. */
#include "state.h"

struct lg_capture *allocate_capture(const struct lg_capture_options *options,
                                    struct lg_profile *profile)
{
    struct lg_capture *capture = LG_NEW(struct lg_capture, 1);
    *capture = (struct lg_capture){
        .options = *options,
        .scope.cgroup_fd = -1,
        .context = {.options = &capture->options,
                    .scope = &capture->scope,
                    .profile = profile,
                    .epoll_fd = -1},
    };
    return capture;
}

struct lg_error *create_features(struct lg_capture *capture)
{
    for (const struct lg_feature_ops *const *ops = lg_features; *ops; ops++) {
        void *state = nullptr;
        struct lg_error *error = (*ops)->create(&capture->context, &state);
        if (state)
            LG_PUSH(&capture->features, (struct active_feature){*ops, state});
        LG_TRY(error);
    }
    return nullptr;
}

struct lg_error *load_engine(struct lg_capture *capture)
{
    struct lg_feature_context *context = &capture->context;
    const struct lg_engine_ops *engine_ops = lg_engine_choose(&capture->options);
    LG_TRY(engine_ops->open(&capture->options, &context->engine));
    context->engine->ops = engine_ops;
    context->hooks.placement = engine_ops->placement;
    context->arena = &context->engine->arena;
    for (const struct lg_feature_ops *const *ops = lg_features; *ops; ops++) {
        void *state = nullptr;
        LG_FOR_EACH (feature, &capture->features)
            state = feature->ops == *ops ? feature->state : state;
        (*ops)->configure(state, context);
    }
    return engine_ops->load(context->engine);
}

bool features_await_processes(const struct lg_capture *capture)
{
    EACH_FEATURE_WITH (feature, capture, awaits_processes)
        if (feature->ops->awaits_processes(feature->state))
            return true;
    return false;
}
