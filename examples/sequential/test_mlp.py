def test_mlp_is_exact(verify_rtl):
    verify_rtl("bundle", "test.csv", dut="sequential/dut.toml")
