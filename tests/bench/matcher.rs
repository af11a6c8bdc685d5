//! Counts the matches of some regular expressions in the files that it is given.
extern crate regex;

const PATTERNS: [&str; 6] = [
    r"\b(\w+)_(\w+)\(",
    r"(?i)struct\s+(\w+)\s*\*",
    r"/\*\s*(.*?)\s*\*/",
    r"(\w+)->(\w+)(?:\.(\w+))?",
    r"\b(0x[0-9a-f]+|\d+)\b",
    r"(if|while|for) \((.*)\)",
];

fn main() {
    let files = std::env::args().skip(1);
    let text: String = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();

    for pattern in PATTERNS.iter() {
        let expression = regex::Regex::new(pattern).unwrap();
        let bytes: usize = expression.captures_iter(&text).map(|found| found[1].len()).sum();

        println!("{}: {}", pattern, bytes);
    }
}
