"""Process a video. Publishing fails, and the run resumes without transcoding again.

    python examples/video.py

It runs in memory, unless AXIL_URL names a store.
"""

import asyncio
import os
from dataclasses import dataclass

import axil
from axil import checkpoint, compensate, saga, step


@dataclass(frozen=True)
class Video:
    id: str
    heights: tuple[int, ...] = (480, 720, 1080)


@saga("process-video")
class ProcessVideo:
    def __init__(self, studio: "Studio", site: "Site") -> None:
        self.studio, self.site = studio, site

    @step(each=lambda video: video.heights)
    @checkpoint("transcoded")
    async def transcode(self, video: Video, item: int) -> str:
        return await self.studio.render(f"{video.id}/{item}p.mp4")

    @step
    async def thumbnail(self, video: Video) -> str:
        return await self.studio.render(f"{video.id}/thumbnail.jpg")

    @step
    async def publish(self, video: Video, transcode: list[str], thumbnail: str) -> str:
        return await self.site.publish(video.id, [*transcode, thumbnail])

    # Names follow from the input, so a compensation does not need its step's result.

    @compensate(transcode, always=True)
    async def delete_rendition(self, video: Video, item: int) -> None:
        await self.studio.delete(f"{video.id}/{item}p.mp4")

    @compensate(thumbnail, always=True)
    async def delete_thumbnail(self, video: Video) -> None:
        await self.studio.delete(f"{video.id}/thumbnail.jpg")

    @compensate(publish, always=True)
    async def unpublish(self, video: Video) -> None:
        await self.site.unpublish(video.id)


# Fakes of the other services. Repeating any call leaves the same files and pages.


class Studio:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self.transcodes = 0

    async def render(self, path: str) -> str:
        self.transcodes += path.endswith(".mp4")
        self.files.add(path)
        return path

    async def delete(self, path: str) -> None:
        self.files.discard(path)


class Site:
    def __init__(self) -> None:
        self.full = False
        self.pages: dict[str, list[str]] = {}

    async def publish(self, id: str, files: list[str]) -> str:
        if self.full:
            raise RuntimeError("the site is over its quota")
        self.pages[id] = files
        return f"/watch/{id}"

    async def unpublish(self, id: str) -> None:
        self.pages.pop(id, None)


def make() -> ProcessVideo:
    return ProcessVideo(Studio(), Site())


async def main() -> None:
    service = make()
    service.site.full = True
    async with axil.connect(os.getenv("AXIL_URL") or "memory://", services=[service]) as runtime:
        id = await runtime.start(ProcessVideo, Video("launch"))
        run = await runtime.wait(id)
        print(f"{run.status} after {run.error.step} failed: {run.error.message}")
        print("kept:", *sorted(service.studio.files))

        service.site.full = False
        await runtime.resume(id)
        run = await runtime.wait(id)
    print(f"{run.status}: {run.result}")
    print(f"transcodes: {service.studio.transcodes}, files: {len(service.studio.files)}")


if __name__ == "__main__":
    asyncio.run(main())
