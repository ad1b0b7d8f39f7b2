"""Builds the programs that are measured, each when it is first needed, and gives the command that starts it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from broker import MAVEN

from .places import BENCH, CACHE, ROOT


class Unavailable(Exception):
    """A peer's toolchain or packages could not be had."""


@cache
def product() -> list[str]:
    run(["cargo", "build", "--release", "--quiet", "--bin", "schemaduct", "--target-dir", "target"], ROOT)
    return [str(ROOT / "target" / "release" / "schemaduct")]


@cache
def python_package() -> Path:
    """The folder to import it from."""
    run(["cargo", "build", "--release", "--quiet", "--package", "schemaduct-python", "--target-dir", "target"], ROOT)
    package = CACHE / "python" / "schemaduct"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "python" / "schemaduct", package)
    shutil.copy(ROOT / "target" / "release" / "lib_schemaduct.so", package / "_native.so")
    return package.parent


@cache
def rust(package: str, features: str = "", program: str = "") -> list[str]:
    selection = ["--package", package, f"--features={features}"]
    run(["cargo", "build", "--release", "--quiet", *selection, "--target-dir", CACHE / "rust"], BENCH)
    return [str(CACHE / "rust" / "release" / (program or package))]


@cache
def go(tag: str = "codecs") -> list[str]:
    program = CACHE / f"go-{tag}"
    command = ["go", "build", "-modcacherw", "-buildvcs=false", f"-tags={tag}", "-o", str(program)]
    build_peer(BENCH / "peers" / "go", program, command)
    return [str(program)]


@cache
def kafkactl() -> list[str]:
    program, package = CACHE / "kafkactl", "github.com/deviceinsight/kafkactl/v5"
    command = ["go", "build", "-modcacherw", "-buildvcs=false", "-o", str(program), package]
    build_peer(BENCH / "peers" / "kafkactl", program, command)
    return [str(program)]


@cache
def java() -> list[str]:
    return [jdk("java"), "-XX:+UseSerialGC", "-Xms512m", "-cp", class_path("java", "Peers"), "Peers"]


@cache
def class_path(peer: str, main_class: str) -> str:
    """Fetches what a folder's `pom.xml` names, and compiles the Java files beside it."""
    source, jars, classes = BENCH / "peers" / peer, CACHE / peer / "jars", CACHE / peer / "classes"
    fetch = [*MAVEN, f"-Dmaven.repo.local={CACHE / 'maven'}", f"-DoutputDirectory={jars}"]
    path = f"{classes}:{jars}/*"
    compile = [jdk("javac"), "--release", "17", "-Xlint:all,-classfile,-path", "-Werror", "-proc:none"]
    build_peer(
        source,
        classes / f"{main_class}.class",
        ["rm", "-rf", jars],
        [*fetch, "dependency:copy-dependencies"],
        [*compile, "-cp", path, "-d", classes, *source.glob("*.java")],
    )
    return path


def jdk(tool: str) -> str:
    return f"{home}/bin/{tool}" if (home := os.environ.get("JAVA_HOME")) else tool


def build_peer(source: Path, product: Path, *commands: Sequence[str | Path]) -> None:
    if product.exists() and all(file.stat().st_mtime < product.stat().st_mtime for file in source.iterdir()):
        return
    try:
        for command in commands:
            run(command, source)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Unavailable(str(error)) from error
    product.touch()


def run(command: Sequence[str | Path], folder: Path) -> None:
    environment = os.environ | {"GOMODCACHE": str(CACHE / "go-modules")}
    subprocess.run(command, cwd=folder, env=environment, stdout=sys.stderr, check=True)
