/** A file system for PGlite that reads a store from disk and keeps every change in memory. */
import { closeSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MemoryFS, PGlite } from '@electric-sql/pglite';

const PAGE_BYTES = 8192;

/** Emscripten's internals. test/system/embedded-damage.test.js fails if they change. */
interface MemoryFileSystem {
  mkdirTree(path: string, mode: number): void;
  create(path: string, mode: number): FileNode;
}
interface FileNode {
  usedBytes: number;
  node_ops: { setattr(node: FileNode, attributes: { size?: number }): void };
  stream_ops: { read: Transfer; write: Transfer; close(): void };
}
type Transfer = (stream: unknown, buffer: Int8Array, offset: number, length: number, position: number) => number;

export class OverlayFS extends MemoryFS {
  constructor(private readonly store: string) {
    super();
  }

  override async initialSyncFs(): Promise<void> {
    mirror(this.pg?.Module.FS as MemoryFileSystem, this.store, PGlite.paths.PGDATA);
  }
}

function mirror(files: MemoryFileSystem, onDisk: string, inMemory: string): void {
  const stats = statSync(onDisk);
  if (stats.isFile()) return overlay(files.create(inMemory, 0o600), onDisk, stats.size);
  files.mkdirTree(inMemory, 0o700);
  for (const name of readdirSync(onDisk)) mirror(files, join(onDisk, name), `${inMemory}/${name}`);
}

/** Only the pages that are written take memory, so the store can be of any size. */
function overlay(node: FileNode, path: string, bytesOnDisk: number): void {
  const written = new Map<number, Int8Array>();
  let descriptor: number | undefined;

  function pageAt(start: number): Int8Array {
    const page = written.get(start) ?? new Int8Array(PAGE_BYTES);
    if (!written.has(start) && start < bytesOnDisk)
      readSync((descriptor ??= openSync(path, 'r')), page, 0, PAGE_BYTES, start);
    return page;
  }

  function transfer(bytes: Int8Array, position: number, isWrite: boolean): number {
    for (let done = 0; done < bytes.length;) {
      const within = (position + done) % PAGE_BYTES;
      const start = position + done - within;
      const part = bytes.subarray(done, done + PAGE_BYTES - within);
      const page = pageAt(start);
      if (isWrite) written.set(start, page).get(start)?.set(part, within);
      else part.set(page.subarray(within, within + part.length));
      done += part.length;
    }
    return bytes.length;
  }

  node.usedBytes = bytesOnDisk;
  node.stream_ops = {
    ...node.stream_ops,
    read(_stream, buffer, offset, length, position) {
      const left = Math.max(0, node.usedBytes - position);
      return transfer(buffer.subarray(offset, offset + Math.min(length, left)), position, false);
    },
    write(_stream, buffer, offset, length, position) {
      node.usedBytes = Math.max(node.usedBytes, position + length);
      return transfer(buffer.subarray(offset, offset + length), position, true);
    },
    close() {
      if (descriptor !== undefined) closeSync(descriptor);
      descriptor = undefined;
    },
  };
  node.node_ops = {
    ...node.node_ops,
    setattr(_node, { size = node.usedBytes }) {
      node.usedBytes = size;
      bytesOnDisk = Math.min(bytesOnDisk, size);
      for (const start of written.keys()) if (start >= size) written.delete(start);
    },
  };
}
