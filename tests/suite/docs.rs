pub fn yaml_block(_: &str, _: &str) -> String {
    String::new()
}
