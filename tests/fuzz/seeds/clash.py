def seeds():
    return [
        b'(policy "p" (allow (exec "cargo" *)) (deny (fs write "./secrets" *)) (allow (net "github.com")))',
        b'(default ask "main") ; note\n(policy "box" (allow (fs (or read write) (subpath :worktree (env PWD)))))'
        b'(policy "main" (include "box") (ask (tool (not /a\\/b/))) (deny (net (not (or "a.com" /b.*/)))))',
        b'(policy "box" (allow (exec "git" "p" :has "-f") :sandbox (allow (fs (join (env HOME) "/a")))))',
    ]
