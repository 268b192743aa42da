"""What `snigate init` makes of a project's files. tests/engine shows that the result works."""

import json
import os
import re
import shutil

import pytest

CONFIG = ".devcontainer/devcontainer.json"
OVERRIDE = ".devcontainer/compose.snigate.yaml"
READ_ONLY = "source=${localWorkspaceFolder}/%s,target=/workspaces/${localWorkspaceFolderBasename}/%s,type=bind,readonly"

COMMENTED = """\
// For the team.
{
\t"name": "shop", // shown in the editor
\t"image": "example/base",
\t/* "features": {}, */
\t"runArgs": ["--init",],
\t"remoteUser": "dev"
\t// "forwardPorts": [],
}
"""
COMPOSE = """\
x-common: &common
  restart: unless-stopped  # shared
services:
  app:
    <<: *common
    image: example/base
    volumes: ["..:/work:cached"]
    ports: ["8080:80"]
  db: {image: example/db}
  cache: {extends: db}
"""
WITH_COMPOSE = {"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/work"}
HUMAN = {
    "image": "example/base",
    "remoteUser": "dev",
    "features": {"ghcr.io/example/treehouse/human:1": {"proxy": True}},
    "capAdd": ["NET_ADMIN"],
    "postStartCommand": "sudo human-proxy-setup && make",
    "remoteEnv": {"HUMAN_PROXY_ADDR": "host.docker.internal:19287", "OTHER": "1"},
}
PROJECTS = {
    "none": {"README.md": "hello"},
    "comments": {CONFIG: COMMENTED, "CLAUDE.md": "# Rules\n\nBe kind."},
    "windows": {CONFIG: b"\xef\xbb\xbf" + COMMENTED.replace("\n", "\r\n").encode(), "AGENTS.md": b"Hello\r\n"},
    "at-root": {".devcontainer.json": COMMENTED},
    "several": {".devcontainer/a/devcontainer.json": COMMENTED, ".devcontainer/b/devcontainer.json": "{}"},
    "root": {CONFIG: '{"image": "x", "runArgs": ["-p", "80:80"], "appPort": 1, "initializeCommand": ["make"]}'},
    "compose": {CONFIG: json.dumps(WITH_COMPOSE | {"remoteUser": "dev"}), ".devcontainer/compose.yaml": COMPOSE},
    "compose-root": {CONFIG: json.dumps(WITH_COMPOSE, indent=2), ".devcontainer/compose.yaml": COMPOSE},
    "human": {CONFIG: json.dumps(HUMAN, indent=4)},
}


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def read_config(workspace, path=CONFIG):
    text = (workspace.project / path).read_text(encoding="utf-8-sig")
    string = r'("(?:\\.|[^"\\])*")'
    text = re.sub(string + r"|//[^\n]*|/\*.*?\*/", lambda found: found[1] or "", text, flags=re.DOTALL)
    return json.loads(re.sub(string + r"|,(?=\s*[}\]])", lambda found: found[1] or "", text))


@pytest.fixture
def init(workspace, snigate):
    def run(files, *arguments, status=0):
        for path, content in files.items():
            workspace.write(path, json.dumps(content) if isinstance(content, dict) else content)
        return snigate("init", "--yes", *arguments, status=status)

    return run


@pytest.mark.parametrize("kind", PROJECTS)
def test_a_second_run_changes_nothing_and_undo_restores_every_byte(workspace, snigate, init, kind):
    init(PROJECTS[kind], "--dry-run")
    before = tree(workspace.project)
    init({})
    after = tree(workspace.project)
    assert after != before
    assert "already set up" in snigate("init", status=0).stdout
    assert tree(workspace.project) == after
    init({}, "--undo")
    assert tree(workspace.project) == before


@pytest.mark.parametrize("kind", ["comments", "compose"])
def test_changing_the_method_and_back_leaves_nothing_behind(workspace, init, kind):
    init(PROJECTS[kind])
    with_feature = tree(workspace.project)
    init({}, "--sidecar")
    assert "features" not in read_config(workspace)
    assert not (workspace.project / ".devcontainer/snigate").exists()
    init({}, "--feature")
    assert tree(workspace.project) == with_feature


def test_the_diff_comes_first_and_needs_a_yes(workspace, snigate):
    result = snigate("init", status=1)
    assert '"initializeCommand": "snigate start"' in result.stdout
    assert "--yes" in result.stderr
    assert os.listdir(workspace.project) == [".git"]


def test_comments_stay_and_nothing_of_this_machine_is_written(workspace, snigate, init):
    port = re.search(r"machine is (\d+)", init(PROJECTS["comments"]).stdout)[1]
    text = (workspace.project / CONFIG).read_text()
    assert all(comment in text for comment in re.findall(r"//.*|/\*.*", COMMENTED))
    config = read_config(workspace)
    assert config["features"] == {"./snigate": {"proxy": True}}
    assert config["runArgs"] == ["--init", "--cap-drop=NET_RAW"]
    assert READ_ONLY % (".devcontainer", ".devcontainer") in config["mounts"]

    snigate("start", status=0)
    assert f"port={port}\n" in (workspace.project / ".devcontainer/snigate-host/gate").read_text()
    workspace.write(".gitignore", "bin/\n")
    workspace.run("sh", "-ec", "git init -q; git add -A", status=0)
    assert "snigate/bin/snigate-setup" in workspace.run("git", "ls-files", status=0).stdout
    workspace.run("git", "grep", "--cached", "-IF", "-e", port, "-e", workspace.root, status=1)


def test_a_clone_gets_a_port_of_its_own_and_can_undo(workspace, snigate, init):
    init(PROJECTS["comments"])
    snigate("start", status=0)
    clone = shutil.copytree(workspace.project, workspace.root / "clone")
    snigate("start", "--yes", cwd=clone, status=0)
    first, second = ((folder / ".devcontainer/snigate-host/gate").read_text() for folder in (workspace.project, clone))
    assert set(first.split()) & set(second.split()) == {"version=1"}
    snigate("init", "--undo", "--yes", cwd=clone, status=0)
    assert (clone / CONFIG).read_text() == COMMENTED


def test_a_gate_from_before_init_is_pointed_out(snigate, serve, init):
    serve({"domains": ["a.example.com"]})
    assert "snigate restart" in init({}).stdout
    snigate("restart", status=0)
    assert "snigate restart" not in init({}).stdout


def test_presets_follow_from_the_files_and_are_approved(workspace, snigate, init):
    files = {"go.mod": "", "web/package.json": "", "node_modules/Gemfile": "", "a/b/Cargo.toml": ""}
    result = init(files | {".git/config": '[remote "origin"]\n\turl = git@github.com:a/b.git\n'})
    assert "presets: [github, npm, go]" in (workspace.project / ".snigate.yaml").read_text()
    assert "npm (web/package.json)" in result.stdout
    snigate("start", status=0)


def test_every_suggested_preset_exists(workspace, snigate, init):
    names = "CLAUDE.md .codex GEMINI.md .github/copilot-instructions.md package.json yarn.lock setup.py go.mod"
    names += " Cargo.toml pom.xml Gemfile a.sln playwright.config.ts .vscode"
    init(dict.fromkeys(names.split(), "") | {".git/config": "url = https://github.com/a\nurl = https://gitlab.com/a\n"})
    assert (workspace.project / ".snigate.yaml").read_text().rpartition("[")[2].count(",") == 15
    snigate("check", "github.com", status=0)


@pytest.mark.parametrize("name", [".snigate.yaml", ".humanconfig.yaml"])
def test_yes_approves_no_policy_but_its_own(workspace, snigate, init, name):
    policy = "proxy:\n  mode: blocklist\n  domains: [a.example.com]\n"
    assert "snigate trust" in init({name: policy, "go.mod": ""}).stdout
    assert [path.read_text() for path in workspace.project.glob(".*.yaml")] == [policy]
    snigate("start", status=2)


def test_undo_keeps_the_users_later_work(workspace, snigate, init):
    init(PROJECTS["comments"])
    snigate("allow", "a.example.com", status=0)
    path = workspace.project / CONFIG
    path.write_text(path.read_text().replace('"./snigate":', '"./mine": {}, "./snigate":'))
    init({}, "--undo")
    assert read_config(workspace)["features"] == {"./mine": {}}
    assert "a.example.com" in (workspace.project / ".snigate.yaml").read_text()


def test_undo_keeps_an_image_or_a_preset_that_the_user_chose(workspace, init):
    init({"go.mod": ""}, "--image", "example/old")
    for path, old, new in ((CONFIG, ': "example/old"', ': "example/new"'), (".snigate.yaml", "[go]", "[go, rust]")):
        workspace.write(path, (workspace.project / path).read_text().replace(old, new))
    init({}, "--undo")
    assert read_config(workspace) == {"image": "example/new"}
    assert "[go, rust]" in (workspace.project / ".snigate.yaml").read_text()


def test_the_users_files_in_the_features_folder_are_never_lost(workspace, init):
    assert "rename the folder" in init({".devcontainer/snigate/README.md": "mine"}, status=2).stderr
    own = (workspace.project / ".devcontainer/snigate/README.md").rename(
        workspace.project / ".devcontainer/snigate/own"
    )
    for arguments in ([], [], ["--sidecar"], ["--feature"], ["--undo"]):
        init({}, *arguments)
        assert own.read_text() == "mine"
    assert os.listdir(own.parent) == ["own"]


@pytest.mark.parametrize(
    ("config", "dockerfile", "user"),
    [
        ({"image": "debian", "remoteUser": "dev"}, "", "dev"),
        ({"image": "mcr.microsoft.com/devcontainers/go:1"}, "", "vscode"),
        ({"build": {"dockerfile": "D"}}, "FROM mcr.microsoft.com/devcontainers/typescript-node:${TAG}", "node"),
        ({"build": {"dockerfile": "D"}, "remoteUser": "dev"}, "FROM a\nUSER dev\nUSER root", "dev"),
        ({"build": {"dockerfile": "D"}, "remoteUser": "dev"}, "FROM a\nUSER app", None),
        ({"remoteUser": "dev", "runArgs": ["--user=app"]}, "", None),
        ({"remoteUser": "dev", "postCreateCommand": "sudo id"}, "", None),
    ],
)
def test_beside_the_feature_the_containers_own_command_is_not_roots(workspace, init, config, dockerfile, user):
    init({CONFIG: config, ".devcontainer/D": dockerfile})
    assert read_config(workspace).get("containerUser") == user


@pytest.mark.parametrize(
    ("config", "files", "choice"),
    [
        ({"image": "mcr.microsoft.com/devcontainers/go"}, {}, "Feature"),
        (
            {"image": "mcr.microsoft.com/devcontainers/go", "remoteUser": "root"},
            {},
            "sidecar, because its user is root",
        ),
        ({"image": "debian"}, {}, "sidecar, because it names no remoteUser"),
        ({"image": "debian", "runArgs": ["-u", "1000"]}, {}, "Feature"),
        ({"remoteUser": "dev", "containerUser": "root"}, {}, "sidecar, because its own command"),
        ({"remoteUser": "dev", "securityOpt": ["no-new-privileges:true"]}, {}, "sidecar, because its security"),
        ({"remoteUser": "dev", "runArgs": ["--cap-drop", "all"]}, {}, "sidecar, because its security"),
        ({"remoteUser": "dev", "runArgs": ["--security-opt=no-new-privileges=false"]}, {}, "Feature"),
        ({"build": {"dockerfile": "D"}}, {".devcontainer/D": "FROM a\r\nuser dev\r\n"}, "Feature"),
        ({"build": {"dockerfile": "D"}}, {".devcontainer/D": "FROM a\nUSER dev\nFROM b\n"}, "sidecar"),
        ({"remoteUser": "dev", "postCreateCommand": {"a": ["sudo", "id"]}}, {}, "sidecar, because its postCreate"),
        ({"remoteUser": "dev", "onCreateCommand": "sh s.sh"}, {"s.sh": "id && sudo id"}, "sidecar, because its onCr"),
        ({"remoteUser": "dev", "onCreateCommand": "sh s.sh"}, {"s.sh": "id # no sudo"}, "Feature"),
    ],
)
def test_the_choice_and_its_reason(init, config, files, choice):
    assert f"gets the {choice}" in init({CONFIG: config} | files, "--dry-run").stdout


def test_podman_gets_the_sidecar(workspace, init):
    workspace.env["SNIGATE_ENGINE"] = "/usr/bin/podman"
    assert "gets the sidecar, because Podman" in init(PROJECTS["comments"], "--dry-run").stdout


def test_compose_siblings_are_direct_and_the_compose_file_is_untouched(workspace, init):
    init(PROJECTS["compose"])
    config = read_config(workspace)
    assert config["features"]["./snigate"]["direct"] == "db,cache"
    assert config["dockerComposeFile"] == ["compose.yaml", "compose.snigate.yaml"]
    assert (workspace.project / ".devcontainer/compose.yaml").read_text() == COMPOSE


def test_a_sibling_is_direct_by_each_of_its_names(workspace, init):
    database = {"container_name": "shop-db", "hostname": "db", "networks": {"default": {"aliases": ["postgres"]}}}
    compose = {"services": {"app": {"links": ["db", "db:sql"]}, "db": database}}
    init({CONFIG: WITH_COMPOSE | {"remoteUser": "dev"}, ".devcontainer/compose.yaml": compose})
    assert read_config(workspace)["features"]["./snigate"]["direct"] == "db,shop-db,postgres,sql"


@pytest.mark.parametrize(
    ("services", "cause"),
    [
        ({"app": {"privileged": "true"}}, "privileged"),
        ({"app": {"privileged": "${PRIVILEGED:-true}"}}, "privileged"),
        ({"app": {"use_api_socket": True}}, "engine's socket"),
        ({"app": {"volumes": ["$HOME_OF_CODE:/code"]}}, "cannot be guarded"),
        ({"app": {"network_mode": "container:vpn"}}, "one of its own"),
        ({"app": {"network_mode": "service:db"}, "db": {"network_mode": "host"}}, "host's network"),
        ({"app": {"network_mode": "service:db"}, "db": {"network_mode": "service:vpn"}, "vpn": {}}, "one of its own"),
    ],
)
def test_a_service_that_cannot_be_gated(init, services, cause):
    files = {CONFIG: WITH_COMPOSE, ".devcontainer/compose.yaml": {"services": services}}
    assert cause in init(files, status=2).stderr


def test_included_compose_files_are_guarded_in_each_form(workspace, init):
    includes = ["../a.yaml", {"path": "../b.yaml"}, {"path": ["../c.yaml"]}]
    compose = {"include": includes, "services": {"app": {"volumes": ["..:/work"]}}}
    init({CONFIG: WITH_COMPOSE, ".devcontainer/compose.yaml": compose, "a.yaml": "", "b.yaml": "", "c.yaml": ""})
    assert all(f'"/work/{name}.yaml", read_only' in (workspace.project / OVERRIDE).read_text() for name in "abc")


@pytest.mark.parametrize(
    "mount",
    ["type=bind,Source=%s,TARGET=/w", 'type=bind,"src=%s","dst=/w"', "type=bind,src=%s,dst=/w,readonly=F"],
)
def test_the_project_is_known_behind_a_link_and_in_each_spelling(workspace, init, mount):
    (workspace.root / "link").symlink_to(workspace.project)
    init({CONFIG: {"mounts": [mount % (workspace.root / "link")]}})
    assert any("target=/w/.devcontainer," in mount for mount in read_config(workspace)["mounts"])


def test_a_mounts_source_in_the_project_is_held_in_place(workspace, snigate, init):
    own = "source=${localWorkspaceFolder}/var/data,target=/data,type=bind"
    init({CONFIG: {"mounts": [own]}})
    for path in ("var", "var/data"):
        assert READ_ONLY.removesuffix(",readonly") % (path, path) in read_config(workspace)["mounts"]
    assert "already set up" in snigate("init", status=0).stdout
    (workspace.project / "var").symlink_to("/var")
    assert "is a link" in snigate("init", status=2).stderr


def test_a_narrowed_direct_list_survives(workspace, snigate, init):
    init(PROJECTS["compose-root"])
    path = workspace.project / OVERRIDE
    path.write_text(path.read_text().replace("--direct=db,cache", "--direct=db:5432"))
    assert "db:5432" in path.read_text()
    assert "already set up" in snigate("init", status=0).stdout


def test_what_the_host_runs_outside_the_folder_is_guarded_too(workspace, init):
    config = {"build": {"dockerfile": "../Dockerfile"}, "initializeCommand": "sh ./tools/prepare.sh && true"}
    init({CONFIG: config, "Dockerfile": "FROM a\nUSER dev\n", "tools/prepare.sh": ""})
    config = read_config(workspace)
    assert config["initializeCommand"] == {"project": "sh ./tools/prepare.sh && true", "snigate": "snigate start"}
    for path in ("Dockerfile", "tools/prepare.sh"):
        assert READ_ONLY % (path, path) in config["mounts"]


def test_a_guard_that_is_there_is_not_repeated(workspace, init):
    own = "source=${localWorkspaceFolder}/.devcontainer,target=${containerWorkspaceFolder}/.devcontainer,type=bind,ro"
    init({CONFIG: {"mounts": [own]}})
    assert len(read_config(workspace)["mounts"]) == 2


def test_humans_set_up_is_converted(workspace, init):
    init(PROJECTS["human"])
    config = read_config(workspace)
    assert config["features"] == {"ghcr.io/example/treehouse/human:1": {"proxy": False}, "./snigate": {"proxy": True}}
    assert config["postStartCommand"] == "sudo snigate-setup && make"
    assert config["remoteEnv"] == {"OTHER": "1"}
    assert "containerEnv" not in config


def test_humans_gate_on_another_host_moves_to_the_container(workspace, init):
    init({CONFIG: HUMAN | {"remoteEnv": {"HUMAN_PROXY_ADDR": "10.77.0.5:19287"}}})
    config = read_config(workspace)
    assert config["containerEnv"] == {"HUMAN_PROXY_ADDR": "10.77.0.5:19287"}
    assert not any("snigate-host" in mount for mount in config["mounts"])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"runArgs": ["--net=host"]}, "host's network"),
        ({"privileged": True}, "privileged"),
        ({"runArgs": ["--cap-add", "cap_sys_admin"]}, "cap_sys_admin"),
        ({"mounts": [{"source": "/var/run/docker.sock", "target": "/s", "type": "bind"}]}, "engine's socket"),
        ({"features": {"ghcr.io/devcontainers/features/docker-in-docker:2": {}}}, "docker-in-docker"),
        ({"image": "mcr.microsoft.com/devcontainers/universal:2"}, "docker-in-docker from its image"),
        ({"mounts": ["source=${localEnv:HOME},target=/h,type=bind"]}, "home folder"),
        ({"workspaceMount": "source=${localWorkspaceFolder}/..,target=/w,type=bind"}, "above the repository"),
        ({"runArgs": ["-v", "${localWorkspaceFolder}/.devcontainer:/d"]}, "make that mount read-only"),
        ({"dockerComposeFile": "../../compose.yaml"}, "within the project"),
        ({"dockerComposeFile": "absent.yaml"}, "absent.yaml"),
        ({"dockerComposeFile": "compose.yaml", "service": "web"}, "they have: app,db,cache"),
        ({"mounts": ["source=${localEnv:CODE},target=/c,type=bind"]}, "cannot be guarded"),
        ({"mounts": ["source=${localEnv:HOME}/..,target=/c,type=bind"]}, "above the repository"),
        ({"dockerComposeFile": "compose.yaml", "service": "cache"}, "extends"),
        ({"mounts": ["source=${localEnv:HOME}/.config,target=/c,type=bind"]}, "snigate's own configuration"),
        ({"mounts": ["source=${localEnv:HOME}/.local,target=/l,type=bind,readonly"]}, "control sockets"),
        ({"runArgs": ["--volumes-from", "other"]}, "cannot see"),
        ({"runArgs": ["--network", "container:other"]}, "one of its own"),
        ({"mounts": "one"}, "wrong type"),
        ('{\n"image": "a"\n"name": "b"}', "devcontainer.json:3: expected a comma"),
        (b" " * 300_000, "limit"),
    ],
)
def test_what_cannot_be_gated_is_refused_with_nothing_written(workspace, init, config, cause):
    assert cause in init({CONFIG: config, ".devcontainer/compose.yaml": COMPOSE}, status=2).stderr
    assert sorted(tree(workspace.project)) == [".devcontainer", ".devcontainer/compose.yaml", CONFIG, ".git"]


def test_naming_the_method_accepts_a_hazard_but_never_the_hosts_network(init):
    init({CONFIG: {"runArgs": ["--network", "host"]}}, "--feature", status=2)
    assert "can get out" in init({CONFIG: {"privileged": True}}, "--feature").stdout


@pytest.mark.parametrize("undo", [[], ["--undo"]])
@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".devcontainer", ""),
        (".devcontainer/snigate", ""),
        (".devcontainer/snigate/bin", ""),
        (".devcontainer/snigate-host", ""),
        (CONFIG, "devcontainer.json"),
        (".snigate.yaml", "absent"),
        ("AGENTS.md", "devcontainer.json"),
    ],
)
def test_nothing_is_written_through_a_link(workspace, snigate, link, target, undo):
    outside = workspace.write(workspace.root / "outside/devcontainer.json", "{}").parent
    (workspace.project / link).parent.mkdir(parents=True, exist_ok=True)
    (workspace.project / link).symlink_to(outside / target)
    result = snigate("init", "--yes", *undo)
    assert tree(outside) == {"devcontainer.json": b"{}"}
    assert result.returncode == 0 if link == "AGENTS.md" else undo or "link" in result.stderr


def test_start_writes_through_no_link_in_the_hand_off_folders_place(workspace, snigate, init):
    init({})
    shutil.rmtree(workspace.project / ".devcontainer/snigate-host")
    (workspace.project / ".devcontainer/snigate-host").symlink_to(workspace.home)
    result = snigate("start")
    assert result.returncode != 0
    assert "link" in result.stderr
    assert not (workspace.home / "gate").exists()


def test_the_note_goes_to_the_files_that_exist_unless_declined(workspace, init):
    init({"CLAUDE.md": "Be kind.\n"}, "--no-note")
    assert (workspace.project / "CLAUDE.md").read_text() == "Be kind.\n"
    init({})
    lines = (workspace.project / "CLAUDE.md").read_text().splitlines()
    assert len(lines) == 4
    assert "http://snigate.internal/" in lines[3]
    assert not (workspace.project / "AGENTS.md").exists()


def test_an_installed_copy_needs_no_checkout(workspace):
    prefix = workspace.root / "prefix"
    program = workspace.write(prefix / "bin/snigate", (workspace.programs / "snigate").read_bytes(), 0o755)
    (workspace.root / "link").symlink_to(program)
    assert "incomplete" in workspace.run(workspace.root / "link", "init", "--yes", status=2).stderr
    feature = shutil.copytree(workspace.programs / "feature/snigate", prefix / "lib/snigate/feature")
    workspace.run(workspace.root / "link", "init", "--yes", status=0)
    assert tree(feature).items() <= tree(workspace.project / ".devcontainer/snigate").items()
    assert os.access(workspace.project / ".devcontainer/snigate/install.sh", os.X_OK)


def test_home_is_no_project(workspace, snigate):
    assert "home folder" in snigate("init", "--yes", cwd=workspace.home, status=2).stderr
