def seeds():
    return [b"[core]\n\thooksPath = .husky/_\n", b'[remote "a\\"]"]\nurl = x\n[core] hooksPath = "a #"\\\nb ; c\r\n']
