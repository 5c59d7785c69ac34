// Saves a file from its URL or, if the server has no such route, requests it in chunks.
export function render({model}) {
  let chunks = []
  let receivedBytes = 0
  const saveFile = (href) =>
    Object.assign(document.createElement("a"), {href, download: model.file_info.name}).click()

  model.on("file_info", async () => {
    const {url} = model.file_info
    const response = url && (await fetch(url, {method: "HEAD"}).catch(() => null))
    if (response?.ok) return saveFile(url)
    ;[chunks, receivedBytes] = [[], 0]
    model.send_msg({offset: 0})
  })

  model.on("chunk", () => {
    const {offset, bytes} = model.chunk
    if (offset != receivedBytes) return
    model.send_msg({offset: (receivedBytes += bytes.byteLength)})
    chunks.push(new Blob([bytes]))
    if (receivedBytes < model.file_info.size) return
    const href = URL.createObjectURL(new Blob(chunks.splice(0)))
    saveFile(href)
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  })
}
