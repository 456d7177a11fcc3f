/* SPDX-License-Identifier: BSD-2-Clause */
#include "profile.h"
#include "unit.h"

static struct lg_profile *create_profile(const char *instruction)
{
    struct lg_profile *profile = lg_profile_create();
    lg_profile_add_block(profile, (struct lg_block){.address = 0x1000, .size = 5});
    lg_profile_add_instruction(profile, (struct lg_instruction){.text = instruction});
    return profile;
}

static bool is_same_code(const char *left, const char *right)
{
    LG_AUTO(lg_profile) a = create_profile(left);
    LG_AUTO(lg_profile) b = create_profile(right);
    return lg_is_same_code(a, lg_profile_get_blocks(a, 0), b, lg_profile_get_blocks(b, 0));
}

TEST(code_is_the_same_if_only_the_names_of_targets_differ)
{
    CU_ASSERT(is_same_code("call 0x2000 <work>", "call 0x2000"));
    CU_ASSERT(is_same_code("call 0x2000 <work>", "call 0x2000 <less<int>>"));
    CU_ASSERT(!is_same_code("mov eax, 0x10", "mov eax, 0x100"));
    CU_ASSERT(!is_same_code("mov eax, 0x100", "mov eax, 0x10"));
}
