#include "tests/unit/unit.h"

#include "trace/class.h"
#include "trace/codes.h"

TEST(names_tell_their_class)
{
    static const char *const KERNELS[][2] = {
        {"nvjet_tst_128x256_64x4_2x1_v_bz_coopA_NNT", "matmul"},
        {"ampere_sgemm_128x64_nn", "matmul"},
        {"Cijk_Ailk_Bljk_HHS_BH_MT128x128x32", "matmul"},
        {"triton_tem_fused_mm_3", "matmul"},
        {"triton_poi_fused_addmm_gelu_2", "elementwise"},
        {"triton_per_fused__softmax_attention_0", "reduction"},
        {"ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "collective"},
        {"void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64>>(Params)", "attention"},
        {"void at::native::elementwise_kernel<128, at::native::direct_copy_kernel_cuda>(int)",
         "copy"},
        {"void at::native::reduce_kernel<512, 1>(int)", "reduction"},
        {"summary_kernel(GemmParams)", "other"},
        {"hamming", "other"},
    };
    for (size_t i = 0; i < TL_COUNT(KERNELS); i++)
        assert_string_equal(tl_class_name(tl_class_of(KERNELS[i][0])), KERNELS[i][1]);
}

static uint64_t add(struct tl_codes *codes, char *name, uint32_t registers, uint32_t shared_bytes)
{
    tl_code code = TL_PB(CODE__INIT);
    code.name = name;
    code.registers = registers;
    code.shared_bytes = shared_bytes;
    return tl_codes_add(codes, &code);
}

TEST(a_code_is_its_demangled_name_and_its_resources)
{
    struct tl_codes codes = {0};
    uint64_t id = add(&codes, "_Z5scalePfi", 16, 0);
    assert_string_equal(tl_codes_get(&codes, id)->name, "scale(float*, int)");
    assert_int_equal(add(&codes, "scale(float*, int)", 16, 0), id);
    assert_int_not_equal(add(&codes, "scale(float*, int)", 24, 0), id);
    assert_int_not_equal(add(&codes, "scale(float*, int)", 16, 64), id);
    tl_codes_free(&codes);
}

MAIN(CASE(names_tell_their_class), CASE(a_code_is_its_demangled_name_and_its_resources))
