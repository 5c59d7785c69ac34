// Uploads the chosen files in chunks. Few are in transit at once, so other messages are not delayed.
const CHUNK_BYTES = 2 ** 21
const MAX_UNACKNOWLEDGED_BYTES = 3 * CHUNK_BYTES

export function render({model, el}) {
  el.innerHTML = `<label class="button"><input type="file"><span></span></label>`
  const [label, input, text] = el.querySelectorAll("label, input, span")
  input.multiple = model.multiple
  let onReply = () => {}
  const showLabel = () => (text.textContent = model.label)
  model.on("label", showLabel)
  model.on(["received_bytes", "rejection_count"], () => onReply())
  showLabel()

  let sentBytes = model.received_bytes
  let isUploading = false
  async function uploadFiles(files) {
    if (isUploading || !files.length) return
    isUploading = true
    const [initialBytes, initialRejections] = [sentBytes, model.rejection_count]
    const totalBytes = files.reduce((sum, file) => sum + file.size, 0)
    const getProgress = () => (model.received_bytes - initialBytes) / (totalBytes || 1)
    const isRejected = () => model.rejection_count != initialRejections
    const waitForReply = () => new Promise((resolve) => (onReply = resolve))
    try {
      model.send_msg({files: files.map(({name, size}) => ({name, size}))})
      for (const file of totalBytes <= model.max_bytes ? files : []) {
        for (let start = 0; start < file.size; start += CHUNK_BYTES) {
          const chunk = await file.slice(start, start + CHUNK_BYTES).arrayBuffer()
          while (sentBytes - model.received_bytes >= MAX_UNACKNOWLEDGED_BYTES && !isRejected())
            await waitForReply()
          if (isRejected()) return
          sentBytes += chunk.byteLength
          model.send_msg({chunk})
          if (totalBytes > MAX_UNACKNOWLEDGED_BYTES)
            text.textContent = `Uploading… ${Math.round(100 * getProgress())}%`
        }
      }
    } catch {
      model.send_msg({unreadable: true})
    } finally {
      isUploading = false
      input.value = ""
      showLabel()
    }
  }

  input.onchange = () => uploadFiles([...input.files])
  label.ondragover = (event) => event.preventDefault()
  label.ondrop = (event) => {
    event.preventDefault()
    uploadFiles([...event.dataTransfer.files])
  }
}
