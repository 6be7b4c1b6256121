import { Problem } from "../../../../core/errors.ts";

/** From the kernel's `audit.h` and system call tables. */
const ARCHITECTURES: Record<string, { id: number; socket: number; socketpair: number }> = {
  x64: { id: 0xc000003e, socket: 41, socketpair: 53 },
  arm64: { id: 0xc00000b7, socket: 198, socketpair: 199 },
};
const IO_URING_SETUP = 425;
const X32_CALLS = 0x40000000;
const [AF_INET, AF_INET6, AF_NETLINK] = [2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 5, 0xf];

/** Offsets in `struct seccomp_data`. */
const [CALL, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];
const [ALLOW, FAIL_WITH_EPERM] = [0x7fff0000, 0x00050001];

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];
type Block = Instruction[];

const load = (offset: number): Block => [[0x20, 0, 0, offset]];
const keepBits = (mask: number): Block => [[0x54, 0, 0, mask]];
const answer = (verdict: number): Block => [[0x06, 0, 0, verdict]];
const ifEqual = (value: number, block: Block): Block => [[0x15, 0, block.length, value], ...block];
const ifAtLeast = (value: number, block: Block): Block => [[0x35, 0, block.length, value], ...block];
const allowOnly = (...values: number[]): Block => [
  ...values.flatMap((value) => ifEqual(value, answer(ALLOW))),
  ...answer(FAIL_WITH_EPERM),
];

/**
 * A BPF program that permits only the sockets which a network namespace confines. A Unix socket is reached through
 * the file system, even a read-only one, and behind it may be Docker, an SSH agent or the desktop.
 */
export function socketFilter(): Uint8Array {
  const calls = ARCHITECTURES[process.arch];
  if (!calls) throw new Problem(`Sockets cannot be filtered on ${process.arch}. Use the docker sandbox.`);
  const native = [
    ...load(CALL),
    ...ifAtLeast(X32_CALLS, answer(FAIL_WITH_EPERM)),
    // A ring opens sockets without a system call.
    ...ifEqual(IO_URING_SETUP, answer(FAIL_WITH_EPERM)),
    ...ifEqual(calls.socket, [...load(FIRST_ARGUMENT), ...allowOnly(AF_INET, AF_INET6, AF_NETLINK)]),
    // One of a datagram pair can still send to any address.
    ...ifEqual(calls.socketpair, [
      ...load(SECOND_ARGUMENT),
      ...keepBits(SOCK_TYPE_MASK),
      ...allowOnly(SOCK_STREAM, SOCK_SEQPACKET),
    ]),
    ...answer(ALLOW),
  ];
  const program = [...load(ARCHITECTURE), ...ifEqual(calls.id, native), ...answer(FAIL_WITH_EPERM)];
  const words = program.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  return new Uint8Array(Uint32Array.from(words).buffer);
}
