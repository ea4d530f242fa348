"""`python -m pygpucoll` says what this build can do on this machine."""

from pygpucoll import info


def _report() -> None:
    facts = info()
    print(f"pygpucoll {facts['version']}")
    print(f"CPU: {facts['instruction_set']}, threads: {facts['threads']}")
    if facts["cuda_runtime"]:
        print(f"CUDA: {facts['cuda_runtime']}, built for {', '.join(facts['cuda_architectures'])}")
    for gpu in facts["gpus"]:
        print(
            f"GPU {gpu['device']}: {gpu['name']}, compute capability {gpu['compute_capability']}, "
            f"{gpu['memory'] / 2**30:.1f} GiB"
        )
        if gpu["problem"]:
            print(f"  not usable: {gpu['problem']}")
    if not facts["gpus"]:
        print(f"GPU: none, {facts['no_gpu_reason']}")


if __name__ == "__main__":
    _report()
