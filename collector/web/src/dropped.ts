// Lists the files that the user dragged and dropped onto the page, at any depth of their folders.

/** `path` starts with the name of the dropped folder, if the file was in one. */
export interface PickedFile {
  path: string;
  file: File;
}

/** A folder's reader gives its entries some at a time, and an empty list at the end. */
async function entriesOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const all: FileSystemEntry[] = [];
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    if (!some.length) return all;
    all.push(...some);
  }
}

async function filesUnder(entry: FileSystemEntry): Promise<PickedFile[]> {
  if (entry.isDirectory) {
    const entries = await entriesOf(entry as FileSystemDirectoryEntry);
    return (await Promise.all(entries.map(filesUnder))).flat();
  }
  const file = await new Promise<File>((...ends) => (entry as FileSystemFileEntry).file(...ends));
  return [{ path: entry.fullPath.slice(1), file }];
}

/** Call this while the drop is being handled, because its items are gone afterwards. */
export async function droppedFiles(drop: DataTransfer): Promise<PickedFile[]> {
  const lists = [...drop.items].map(async (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) return filesUnder(entry);
    return file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(lists)).flat();
}
