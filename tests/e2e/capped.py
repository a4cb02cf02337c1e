"""A lab in which heaptally, and all that it starts, runs under a cap on memory and on processor time."""
from harness import HEAPTALLY, MIB, SANITIZER, Lab


class CappedLab(Lab):
    """The caps are for each process. A sanitizer needs terabytes of addresses, so it gets none."""

    memory_bytes, cpu_s = 512 * MIB, 20

    def run(self, *command, memory_bytes=None, cpu_s=None, **options):
        if command[0] == HEAPTALLY and not SANITIZER:
            command = ("prlimit", f"--data={memory_bytes or self.memory_bytes}",
                       f"--cpu={cpu_s or self.cpu_s}", "--core=0", *command)
        return super().run(*command, **options)

    def refusal(self, *arguments, status=2, memory_bytes=64 * MIB, **options):
        """The message of a command that must fail, with little time and memory."""
        return self.heaptally(*arguments, status=status, memory_bytes=memory_bytes, cpu_s=3, **options).stderr
