/** PGlite's file system for a folder on disk, with the `fsync` that it lacks. */
import fs from 'node:fs';
import { NodeFS } from '@electric-sql/pglite/nodefs';

/** Emscripten's internals. test/system/embedded-flush.test.js fails if they change. */
interface NodeFileSystem {
  stream_ops: { fsync?: (stream: { nfd: number }) => number };
  tryFSOperation(operation: () => void): void;
}

export class FlushingFS extends NodeFS {
  override async init(...given: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...given);
    emscriptenOpts.preRun?.push((module) => {
      const files = module.NODEFS as NodeFileSystem;
      files.stream_ops.fsync = ({ nfd }) => {
        files.tryFSOperation(() => fs.fsyncSync(nfd));
        return 0;
      };
    });
    return { emscriptenOpts };
  }
}
