#!/usr/bin/env node
/** Starts the `countersign` command: its packed form if the build has made one, and otherwise what tsc wrote. */
import { existsSync } from 'node:fs';

const packed = new URL('../packed/program.js', import.meta.url);

await (existsSync(packed) ? import(packed.href) : import('./program.js'));
