import json

import pytest
from pydantic import ValidationError

from opfarm_results.records.records import Target
from opfarm_suites.errors import BadInput
from opfarm_worker.backend import Device
from opfarm_worker.protocol.environments import Environment, Wheel, host_options
from opfarm_worker.protocol.inventory import Install, Inventory, Offer
from opfarm_worker.protocol.messages import Orders
from opfarm_worker.protocol.spec import Spec

HASH = "a" * 64
RELEASE = Environment(runtime="torch", version="2.13.0")


def ordered(**environment):
    return Orders.model_validate_json(json.dumps({"environments": [environment]}))


def build(digest=HASH):
    return Environment(runtime="torch", wheels=(Wheel(name="torch-2.14-py3-none-any.whl", digest=digest),))


def machine(*environments):
    device = Device(variant="cpu", dimensions={"library_version": "as loaded"})
    installs = [
        Install(
            environment=each, state="ready", offers=[Offer(backend="torch", device=device, environment=each)]
        )
        for each in environments
    ]
    return Inventory(allows=("releases", "builds"), installs=installs)


def target_in(environment, spec):
    inventory = machine(environment).within(environment)
    return inventory.target(inventory.offers[0], Spec.parse(spec), worker_id="1", worker="lab")


@pytest.mark.parametrize("version", ["1.26.0", "2.13.0+cpu", "2.9.0+rocm6.4", "1.24.0.dev20251030", "0.5rc1"])
def test_an_exact_version_may_be_asked_for(version):
    assert ordered(runtime="torch", version=version).environments[0].version == version


@pytest.mark.parametrize(
    "version",
    [
        *("1.0 --index-url http://127.0.0.1/", "--no-binary=:all:", "-r/etc/passwd", "1.0\n--pre", "1.0\n"),
        *(
            "1.0 @ http://127.0.0.1/x.whl",
            "git+file:///x",
            "../x",
            "/x",
            "C:\\x",
            "1.0+x.whl",
            "1.0+x.tar.gz",
        ),
        *("1.0; os_name == 'posix'", "1.0,>0", "1.*", ">=1", "=1.0", "1.0 evil", "1.0[extra]", "${HOME}"),
        *("latest", "", "\u0661.0", "1.0\0", "1" * 65),
    ],
)
def test_a_version_is_nothing_but_a_version(version):
    with pytest.raises(ValidationError):
        ordered(runtime="torch", version=version)


@pytest.mark.parametrize("runtime", ["", "requests", "opfarm", "numpy", "torch[extra]", "torch ", "--pre"])
def test_a_release_is_of_a_built_in_runtime(runtime):
    with pytest.raises(ValidationError, match="is not one of"):
        ordered(runtime=runtime, version="1.0")


@pytest.mark.parametrize(
    "name",
    [
        *(
            "../x-1-py3-none-any.whl",
            "x-1-py3-none-a/../b.whl",
            "x-1-py3-none-a\\b.whl",
            "-x-1-py3-none-any.whl",
        ),
        *("x-1-py3-none-a b.whl", "x-1-py3-none-a:b.whl", "x-1.tar.gz", "x.whl", "x-1-py3-none-any.whl\n"),
    ],
)
def test_a_wheel_has_a_plain_name(name):
    with pytest.raises(ValidationError):
        ordered(wheels=[{"name": name, "digest": HASH}])


def test_wheels_cannot_pass_for_a_release_and_nothing_rides_along():
    wheels = [{"name": "x-1-py3-none-any.whl", "digest": HASH}]

    assert ordered(runtime="torch", wheels=wheels).environments[0].needs == "builds"
    for extra in ({"wheels": wheels}, {"index": "http://127.0.0.1/"}):
        with pytest.raises(ValidationError):
            ordered(runtime="torch", version="1.0", **extra)


@pytest.mark.parametrize(("environment", "spec"), [(RELEASE, "torch@2.13.0"), (build(), "torch@pr-123")])
def test_a_target_tells_its_environment_and_opens_only_there(environment, spec):
    target = target_in(environment, spec)
    stock = Inventory(offers=[Offer(backend="torch", device=machine(RELEASE).installs[0].offers[0].device)])

    assert Environment.of(target) == environment
    assert target.dimensions["library_version"] == "as loaded"
    assert machine(environment).setup(target)
    assert not stock.setup(target)
    assert not machine(build("b" * 64)).setup(target)
    assert not machine(environment).model_copy(update={"allows": ("upgrades",)}).setup(target)


def test_two_builds_of_one_name_have_one_id_and_two_columns():
    one, other = (target_in(build(digest), "torch@main") for digest in (HASH, "b" * 64))

    assert one.id == other.id
    assert one.dimensions != other.dimensions


def test_a_stored_target_cannot_smuggle_a_version_either():
    target = Target.unknown("lab").model_copy(update={"backend": "torch", "spec": "torch@1.0 --pre"})

    with pytest.raises(BadInput, match="not an exact version"):
        Environment.of(target)


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("onnxruntime:qnn,backend_path=QnnHtp.dll", ["backend_path"]),
        (
            "onnxruntime:tensorrt,trt_extra_plugin_lib_paths=a.so,trt_fp16_enable=1",
            ["trt_extra_plugin_lib_paths"],
        ),
        ("onnxruntime:cuda,gpu_external_alloc=4198400", ["gpu_external_alloc"]),
        ("onnxruntime:cuda,user_compute_stream=4198400", ["user_compute_stream"]),
        ("onnxruntime:new,unheard_of=../a.so", ["unheard_of"]),
        ("onnxruntime:cuda,use_tf32=0,gpu_mem_limit=8589934592,optimization=basic,opset=13", []),
        ("onnxruntime:qnn,backend_type=htp", []),
        ("onnxruntime:openvino,device_type=HETERO:GPU", []),
        ("tfjs:webgl,WEBGL_PACK_DIRECT=true", []),
    ],
)
def test_a_provider_option_that_names_a_file_or_an_address_counts_as_host_code(spec, options):
    assert host_options(Spec.parse(spec)) == options
