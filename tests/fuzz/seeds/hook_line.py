def seeds():
    return [
        b"cd src && A=1 cargo b 2>&1 | tee -a {a,b}* > ~/x; (git -C . push -f) &",
        b"cat <<-E <<'F' \"$(echo `a` ${x:-$((1))})\"\n\t$(b)\n\tE\nF\n",
        b"for i in $'\\x41'; do case $i in a|b) f() { [[ a ]]; };; esac; done; if a=(1); then :; else :; fi",
        b"env -S 'a b' timeout 5 xargs -I% sh -c 'eval rm -r %'; find . -delete -exec cp -t a {} +",
        b"snigate run --sandbox a -- sudo -u a sed -i s secrets/a; alias a=b; trap c EXIT; dd of=a </dev/tcp/a/1",
        b"*** Update File: a\n*** Move to: secrets/b\n",
        b"https://user@example.com:443/a",
    ]
