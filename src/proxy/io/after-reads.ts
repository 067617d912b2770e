/**
 * Lets work wait until Node has read from every socket that is ready, which takes microseconds.
 *
 * A busy proxy then does one step for many requests in a row, while the code for it is in the CPU's cache. It also wakes
 * the programs at the other ends of its sockets less often.
 */

let reads: Promise<void> | undefined;

/** Work that has just waited, and asks again, goes on without another turn of the event loop. */
export function afterReads(): Promise<void> {
  return (reads ??= new Promise((resolve) => {
    setImmediate(resolve);
    // Node runs all that waits on the promise before it runs this.
    setImmediate(() => (reads = undefined));
  }));
}
